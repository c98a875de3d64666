//! Converts TTIR to upstream dialects, in the forms of `docs/linalg-forms.md`.
//!
//! Each kernel goes through six steps, all linear in its size:
//!
//! 1. `import` reads it into plain Rust data, with calls inlined and branches made `scf.if`.
//! 2. `flow` finds what loops and branches do to the pointers that they carry.
//! 3. `lower` writes a new graph. Every op has a general form that always works. Beside it go the facts that allow
//!    a better one, such as "these offsets are evenly spaced".
//! 4. `prune` drops whatever went unused.
//! 5. `callees` adds the functions that the kernel calls.
//! 6. `export` builds the MLIR.

mod builder;
mod callees;
mod combiners;
mod export;
mod flow;
mod graph;
mod import;
mod lower;
mod prune;

use melior::ir::Operation;
use melior::ir::operation::{OperationLike, OperationRef};
use red_dialects::{ContextOf, tt};

use self::callees::Callees;
use self::export::Exporter;
use self::graph::Graph;
use self::import::{Functions, Handles, Importer, name_of};
use crate::error::{Error, Result};
use crate::mlir::{children, is_named, origin, text_attribute};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Sums and products of narrow floats accumulate in their own type, and not in f32.
    pub native_accumulation: bool,
    /// Calls libm for the `math` ops that triton-shared's pass list cannot lower, or lowers inaccurately.
    pub libm_calls: bool,
}

/// Replaces each public `tt.func` of `module` with a `func.func`, and removes the private ones.
pub fn convert(module: OperationRef, options: &Options) -> Result<()> {
    let context = ContextOf::new(module);
    tt::normalize(module);
    for module in modules_in(module) {
        let functions = functions_in(module);
        refuse_stray_ops(module)?;
        let kernels = kernels_in(module);
        let kept = children(module).filter(|&op| !is_named(op, "tt.func")).chain(kernels.iter().map(|kernel| kernel.1));
        let mut callees = Callees::new(kept.filter_map(symbol_of));
        for (name, kernel) in kernels {
            let (mut graph, handles) = lower_kernel(&name, kernel, &functions, options)?;
            callees.provide(&mut graph, &handles)?;
            Exporter::new(&context, &handles, &graph, &[]).insert_before(kernel)?;
        }
        functions.into_values().for_each(import::erase);
    }
    Ok(())
}

/// Replaces each `tt.reduce` and `tt.scan` of `module`, and leaves all else as it is.
pub fn convert_reductions(module: OperationRef, options: &Options) -> Result<()> {
    let context = ContextOf::new(module);
    for module in modules_in(module) {
        let functions = functions_in(module);
        let mut reductions = Vec::new();
        outermost_reductions(module, &mut reductions);
        for op in reductions {
            let mut importer = Importer::new(&functions);
            let excerpt = importer.excerpt(op)?;
            let mut graph = lower::excerpt(&excerpt.graph, &importer.handles, options)?;
            prune::prune(&mut graph);
            let results = Exporter::new(&context, &importer.handles, &graph, &excerpt.outer).insert_before(op)?;
            import::replace(op, &results);
        }
    }
    Ok(())
}

/// Warnings for the combiners of `module` whose result depends on the order of combining. The module is not changed.
pub fn check_combiners(module: OperationRef) -> Vec<Error> {
    let copy = Operation::clone(&module);
    // SAFETY: the copy outlives this reference.
    let module = unsafe { OperationRef::from_raw(copy.to_raw()) };
    tt::normalize(module);
    let mut warnings = Vec::new();
    for module in modules_in(module) {
        let functions = functions_in(module);
        for (name, kernel) in kernels_in(module) {
            // Why a kernel cannot be converted is for the conversion to say.
            if let Ok((graph, handles)) = lower_kernel(&name, kernel, &functions, &Options::default()) {
                warnings.extend(combiners::check(&graph, &handles));
            }
        }
    }
    warnings
}

fn lower_kernel<'c, 'a>(
    name: &str,
    kernel: OperationRef<'c, 'a>,
    functions: &'a Functions<'c, 'a>,
    options: &Options,
) -> Result<(Graph, Handles<'c>)> {
    let mut importer = Importer::new(functions);
    let source = importer.function(name, kernel)?;
    let signature = lower::Signature { name, divisibilities: import::divisibilities(kernel) };
    let mut graph = lower::function(&source, &importer.handles, options, &signature)?;
    prune::prune(&mut graph);
    Ok((graph, importer.handles))
}

/// Only a `tt.func` is converted, so `tt` ops anywhere else would be left in the output.
fn refuse_stray_ops(module: OperationRef) -> Result<()> {
    let others = children(module).filter(|&op| !matches!(name_of(op).as_str(), "tt.func" | "builtin.module"));
    let mut all = others.flat_map(|op| std::iter::once(op).chain(red_dialects::operations(op)));
    match all.find(|&op| matches!(name_of(op).split_once('.'), Some(("tt" | "ttg", _)))) {
        Some(op) => {
            let message = format!("'{}' stands outside a tt.func, so it cannot be converted", name_of(op));
            Err(Error::unsupported(message).at(&origin(op.location())))
        }
        None => Ok(()),
    }
}

/// `module`, and the modules nested in it.
fn modules_in<'c, 'a>(module: OperationRef<'c, 'a>) -> Vec<OperationRef<'c, 'a>> {
    let nested = children(module).filter(|&op| is_named(op, "builtin.module"));
    std::iter::once(module).chain(nested.flat_map(modules_in)).collect()
}

fn symbol_of(op: OperationRef) -> Option<String> {
    text_attribute(op, "sym_name")
}

fn named_functions<'c, 'a>(module: OperationRef<'c, 'a>) -> impl Iterator<Item = (String, OperationRef<'c, 'a>)> {
    children(module).filter(|&op| is_named(op, "tt.func")).filter_map(|op| Some((symbol_of(op)?, op)))
}

fn functions_in<'c, 'a>(module: OperationRef<'c, 'a>) -> Functions<'c, 'a> {
    named_functions(module).collect()
}

fn kernels_in<'c, 'a>(module: OperationRef<'c, 'a>) -> Vec<(String, OperationRef<'c, 'a>)> {
    let is_public = |op: OperationRef| text_attribute(op, "sym_visibility").is_none_or(|v| v == "public");
    named_functions(module).filter(|entry| is_public(entry.1)).collect()
}

fn outermost_reductions<'c, 'a>(parent: OperationRef<'c, 'a>, found: &mut Vec<OperationRef<'c, 'a>>) {
    for op in children(parent) {
        match name_of(op).as_str() {
            "tt.reduce" | "tt.scan" => found.push(op),
            "builtin.module" => {}
            _ => outermost_reductions(op, found),
        }
    }
}
