//! Turns the module that the passes left into what `--emit` and `--launch-info` ask for.

use melior::ir::operation::OperationLike;
use melior::ir::{Operation, OperationRef};
use red_opt::internal::Build;
use red_passes::error::{Error, Result};
use red_passes::{determinism, mlir, pipeline};

use super::arguments::{Arguments, Emit};
use super::passes::printing_flags;

#[derive(Default)]
pub struct Products {
    pub main: Vec<u8>,
    pub launch_info: Option<String>,
}

pub fn products(module: OperationRef<'_, '_>, arguments: &Arguments, warnings: &mut Vec<Error>) -> Result<Products> {
    let convert = || pipeline::convert_and_verify(module, &arguments.conversion());
    let mut products = Products::default();
    if !arguments.emits_code() {
        if arguments.implies_conversion() {
            convert()?;
        }
        products.main = written(module, arguments);
    }
    let needs_code = arguments.emits_code() || arguments.launch_info.is_some();
    if !needs_code && !arguments.code.deterministic {
        return Ok(products);
    }
    let kernel = convert().and_then(|()| pipeline::kernel_of(module, arguments.kernel.as_deref()));
    if arguments.code.deterministic {
        warnings.extend(kernel.iter().flat_map(determinism::warnings));
    }
    if !needs_code {
        return Ok(products);
    }
    let kernel = kernel?;
    let (target, mut options) = (arguments.target, arguments.code.options(arguments.num_warps, arguments.line_tables));
    options.parts = options.parts.or((!arguments.versions).then_some(1));
    let is_built = arguments.launch_info.is_some() || !matches!(arguments.emit, Some(Emit::Tile | Emit::Lane));
    let mut build = is_built.then(|| Build::new(&kernel, target, &options)).transpose()?;
    match (arguments.emit, &mut build) {
        (Some(Emit::Tile), _) => products.main = Build::tile_ir(&kernel, target, &options)?.into_bytes(),
        (Some(Emit::Lane), _) => products.main = Build::lane_ir(&kernel, target, &options)?.into_bytes(),
        (Some(Emit::Llvm), Some(build)) => products.main = build.llvm_ir()?.into_bytes(),
        (Some(Emit::Asm | Emit::Ptx), Some(build)) => products.main = build.assembly()?.into_bytes(),
        (Some(Emit::Hsaco), Some(build)) => products.main = build.code_object()?,
        (Some(Emit::Mlir) | None, _) | (_, None) => {}
    }
    products.launch_info = arguments.launch_info.as_ref().and(build).map(|build| build.launch_info()).transpose()?;
    Ok(products)
}

/// Byte for byte what `mlir-opt` writes.
fn written(module: OperationRef<'_, '_>, arguments: &Arguments) -> Vec<u8> {
    let has_locations = arguments.emit_bytecode || arguments.mlir_print_debuginfo;
    let copy = has_locations.then(|| red_dialects::parse::without_input_positions(module));
    let module: &Operation<'_> = copy.as_ref().unwrap_or(&module);
    if arguments.emit_bytecode {
        return module.write_bytecode();
    }
    (mlir::print_with(module, &printing_flags(arguments)) + "\n").into_bytes()
}
