//! Reads a `func.func` in the forms of `docs/linalg-forms.md` into the tile IR, in one pass.
//!
//! The body of an element-wise op or lane loop is *lifted*: each of its scalar values stands for a tile, or for a
//! scalar where it is the same in all lanes, so one reading of an op serves inside and outside such bodies.
//! Whatever is not one of the forms is refused where it stands.

mod access;
mod combining;
mod control;
mod lanes;
mod print;
mod scalar;
mod syntax;
mod tensor;
#[cfg(test)]
mod tests;
mod views;

use super::builder::{Builder, Pure};
use super::prune::prune;
use super::{Element, Kernel, Parameter, PrintPiece, Type, Value, verify};
use crate::error::{Error, Result};
use access::Pointer;
use lanes::Lanes;
use melior::ir::OperationRef;
use std::collections::HashMap;
use syntax::{Body, Node, Ssa};
use views::{Local, View, Window};

/// Program counts x, y, z, then program ids x, y, z.
const GRID_ARGUMENTS: usize = 6;

/// Reads a verified `func.func`. The kernel comes out simplified, and holds nothing that is dead.
pub fn read(function: OperationRef<'_, '_>) -> Result<Kernel> {
    let function = Node::new(function);
    let mut reader = Reader::default();
    reader.function(function).map_err(|error| error.at(&function.origin()))?;
    let mut kernel = reader.builder.finish();
    prune(&mut kernel);
    verify(&kernel)?;
    Ok(kernel)
}

/// What an MLIR value stands for.
#[derive(Clone)]
enum Binding {
    Value(Value),
    /// A `tensor.extract_slice`, kept as it is until its user shows what it is for.
    Part(Value, Window),
    /// The memref of a buffer parameter.
    Buffer(usize),
    View(View),
    /// A `memref.alloc`, by its place in [`Reader::locals`], or a subview of it.
    Local(usize, Option<Window>),
    Pointer(Pointer),
}

#[derive(Default)]
struct Reader<'a> {
    builder: Builder,
    bindings: HashMap<Ssa<'a>, Binding>,
    locals: Vec<Local>,
    lanes: Lanes,
    /// The run of `vector.print` ops read so far.
    line: Vec<PrintPiece>,
}

fn not_a_form(what: impl std::fmt::Display) -> Error {
    Error::unsupported(format!(
        "{what}: the back ends read only the forms that --tt-to-linalg emits, which docs/linalg-forms.md lists"
    ))
}

impl<'a> Reader<'a> {
    fn function(&mut self, function: Node<'a>) -> Result<()> {
        let name = function.text("sym_name").filter(|_| function.name() == "func.func");
        self.builder.kernel.name = name.ok_or_else(|| not_a_form("a kernel must be a func.func"))?;
        self.builder.origin = function.origin();
        self.builder.kernel.origin = function.origin();
        let body = function.body(0)?;
        let arguments = body.arguments();
        let (own, grid) = arguments.split_at(arguments.len().saturating_sub(GRID_ARGUMENTS));
        if grid.len() < GRID_ARGUMENTS || grid.iter().any(|argument| argument.ty().spelling() != "i32") {
            return Err(not_a_form("a kernel's last six arguments must be the i32 program counts and ids"));
        }
        for (number, &argument) in own.iter().enumerate() {
            self.parameter(function, number, argument)?;
        }
        for (place, &argument) in grid.iter().enumerate() {
            let pure = if place < 3 { Pure::ProgramCount(place) } else { Pure::ProgramId(place - 3) };
            let value = self.builder.pure(pure, Element::I32, &[]);
            self.bind(argument, value);
        }
        // Nothing receives what a kernel returns.
        self.body(body).map(drop)
    }

    fn parameter(&mut self, function: Node<'a>, number: usize, argument: Ssa<'a>) -> Result<()> {
        let ty = argument.ty();
        let is_buffer = ty.is_unranked_memref();
        if ty.is_shaped() && !is_buffer {
            return Err(not_a_form(format!("argument {number} is neither a scalar nor a memref<*x…>")));
        }
        let element = ty.element()?;
        let hint = function.argument_attribute(number, "red.divisibility").and_then(|hint| hint.integer());
        let divisibility = hint.filter(|&hint| hint > 0).map_or(1, |hint| 1 << hint.trailing_zeros());
        let spelling = ty.scalar().spelling();
        self.builder.kernel.parameters.push(Parameter { element, spelling, is_buffer, divisibility });
        // Made here, so that each is read once however many blocks use it.
        let value = self.builder.pure(Pure::Parameter(number), if is_buffer { Element::I64 } else { element }, &[]);
        self.bindings.insert(argument, if is_buffer { Binding::Buffer(number) } else { Binding::Value(value) });
        Ok(())
    }

    /// Reads a block whose arguments are bound, and gives what it yields.
    fn body(&mut self, body: Body<'a>) -> Result<Vec<Value>> {
        let outer_origin = self.builder.origin.clone();
        let mut yields = Vec::new();
        for node in body.nodes() {
            if node.name() != "vector.print" {
                self.end_line();
            }
            if node.is_last() {
                yields = self.values(&node.operands()).map_err(|error| error.at(&node.origin()))?;
                if node.name() == "scf.forall.in_parallel" || node.name().ends_with(".yield") {
                    break;
                } else if !matches!(node.name(), "scf.condition" | "func.return") {
                    return Err(not_a_form(format!("`{}` cannot end a block", node.name())).at(&node.origin()));
                }
            } else {
                self.builder.origin = node.origin();
                self.node(node).map_err(|error| error.at(&node.origin()))?;
            }
        }
        self.builder.origin = outer_origin;
        Ok(yields)
    }

    fn body_with(&mut self, body: Body<'a>, arguments: &[Value]) -> Result<Vec<Value>> {
        self.bind_all(&body.arguments(), arguments)?;
        self.body(body)
    }

    fn node(&mut self, node: Node<'a>) -> Result<()> {
        let name = node.name();
        let is_whole_tile_op = name.starts_with("linalg.") && name != "linalg.index"
            || name.starts_with("tensor.") && name != "tensor.extract"
            || matches!(name, "scf.forall" | "memref.copy" | "memref.alloc" | "llvm.fence")
            || name.starts_with("bufferization.");
        if is_whole_tile_op && self.lanes.is_body() {
            return Err(not_a_form(format!("`{name}` cannot be nested in the body of another op")));
        }
        let results = match name {
            "scf.for" if node.attribute("red.scan_axis").is_some() && !self.lanes.is_body() => self.scan(node)?,
            "scf.if" | "scf.for" | "scf.while" => self.control_flow(node)?,
            "scf.forall" => self.forall(node)?,
            "linalg.generic" | "linalg.matmul" | "linalg.batch_matmul" => self.generic(node)?,
            "linalg.index" => vec![self.loop_index(node)?],
            "linalg.reduce" => self.reduce(node)?,
            "linalg.fill" => self.fill(node)?,
            "linalg.transpose" => vec![self.transpose(node)?],
            "tensor.empty" | "ub.poison" => vec![self.undefined(node)?],
            "tensor.expand_shape" | "tensor.collapse_shape" => vec![self.reshape(node)?],
            "tensor.extract" => vec![self.extract(node)?],
            "bufferization.to_tensor" => vec![self.local_content(node.operand(0))?],
            "memref.copy" => self.copy(node).map(|()| Vec::new())?,
            "bufferization.materialize_in_destination" => self.materialize(node).map(|()| Vec::new())?,
            "memref.extract_aligned_pointer_as_index" => vec![self.address(node)?],
            "memref.load" | "llvm.load" => vec![self.load(node, None)?],
            "memref.store" | "llvm.store" => self.store(node).map(|()| Vec::new())?,
            "llvm.atomicrmw" | "llvm.cmpxchg" => vec![self.atomic(node)?],
            "llvm.extractvalue" => vec![self.old_value(node)?],
            "llvm.fence" => self.barrier(),
            "llvm.intr.assume" => self.assume(node)?,
            "cf.assert" => self.assert(node)?,
            "vector.print" => self.print(node).map(|()| Vec::new())?,
            "memref.dealloc" => Vec::new(),
            _ => match self.reference(node)? {
                Some(binding) => {
                    self.bindings.insert(node.result(), binding);
                    return Ok(());
                }
                None => self.scalar(node)?,
            },
        };
        self.bind_all(&node.results(), &results)
    }

    /// Reads the ops whose result only says where something is.
    fn reference(&mut self, node: Node<'a>) -> Result<Option<Binding>> {
        Ok(Some(match node.name() {
            "tensor.extract_slice" => Binding::Part(self.value(node.operand(0))?, self.window(node)?),
            "memref.alloc" => self.allocate(node)?,
            "memref.subview" => self.subview(node)?,
            "memref.reinterpret_cast" => Binding::View(self.view(node)?),
            "llvm.inttoptr" => Binding::Pointer(self.pointer_from_address(node)?),
            "llvm.getelementptr" => Binding::Pointer(self.element_pointer(node)?),
            _ => return Ok(None),
        }))
    }

    fn bind(&mut self, ssa: Ssa<'a>, value: Value) {
        self.bindings.insert(ssa, Binding::Value(value));
    }

    fn bind_all(&mut self, ssas: &[Ssa<'a>], values: &[Value]) -> Result<()> {
        if ssas.len() != values.len() {
            return Err(not_a_form(format!("this op has {} values where {} are expected", ssas.len(), values.len())));
        }
        ssas.iter().zip(values).for_each(|(&ssa, &value)| self.bind(ssa, value));
        Ok(())
    }

    fn binding(&self, ssa: Ssa<'a>) -> Result<Binding> {
        self.bindings.get(&ssa).cloned().ok_or_else(|| not_a_form("this op uses a value that is part of another form"))
    }

    /// A tensor as a tile of its shape, or a scalar as what it stands for in the current lanes.
    fn value(&mut self, ssa: Ssa<'a>) -> Result<Value> {
        match self.binding(ssa)? {
            Binding::Value(value) => Ok(value),
            Binding::Part(source, window) => self.part_as_tile(source, &window, &ssa.ty().tile()?),
            _ => Err(not_a_form(format!("a value of type {} cannot be used here", ssa.ty().spelling()))),
        }
    }

    fn values(&mut self, ssas: &[Ssa<'a>]) -> Result<Vec<Value>> {
        ssas.iter().map(|&ssa| self.value(ssa)).collect()
    }

    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.builder.type_of(value).clone()).collect()
    }
}
