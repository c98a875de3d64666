//! Reads a `func.func` in the forms of `docs/linalg-forms.md` into the tile IR, in one pass.
//!
//! The body of an element-wise op or lane loop is *lifted*: each of its scalar values stands for a tile, or for a
//! scalar where it is the same in all lanes, so one reading of an op serves inside and outside such bodies.
//! Whatever is not one of the forms is refused where it stands.

mod access;
mod broadcasts;
mod combining;
mod control;
mod lanes;
mod print;
mod scalar;
mod tensor;
#[cfg(test)]
mod tests;
mod views;

use super::builder::Builder;
use super::transform::prune;
use super::{Cast, Element, Kernel, OpKind, Parameter, PrintPiece, ScalarOp, Type, Value, verify};
use crate::error::{Error, Result};
use crate::mlir;
use crate::mlir::graph::{self, Block as Body, Graph, Kind, Op as Node, Value as Ssa};
use crate::mlir::import::{Handles, Importer, Reading};
use access::Pointer;
use lanes::Lanes;
use melior::ir::OperationRef;
use melior::ir::operation::OperationLike;
use std::collections::HashMap;
use views::{Local, View, Window};

/// Program counts x, y, z, then program ids x, y, z.
const GRID_ARGUMENTS: usize = 6;

/// Reads a verified `func.func`. The kernel comes out simplified, and holds nothing that is dead.
pub fn read(function: OperationRef<'_, '_>) -> Result<Kernel> {
    let module = function.parent_operation();
    let helpers = module.into_iter().flat_map(|module| mlir::functions(module, Kind::LlvmFunc)).collect();
    let mut importer = Importer::new(&helpers, Reading::Linalg);
    let mut imported = importer.read(function)?;
    access::respell(&mut imported.body);
    let (function, graph) = &imported.into_function()?;
    let mut is_used = vec![false; graph.types.len()];
    graph.body.walk(&mut |node| node.operands.iter().for_each(|operand| is_used[operand.index()] = true));
    let (handles, (builder, bindings, locals, lanes, line)) = (&importer.handles, Default::default());
    let mut reader = Reader { graph, handles, is_used, builder, bindings, locals, lanes, is_fused: false, line };
    reader.function(function).map_err(|error| error.at(&handles.origin(function.place)))?;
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

struct Reader<'a> {
    graph: &'a Graph,
    handles: &'a Handles<'a>,
    /// By the number of a value.
    is_used: Vec<bool>,
    builder: Builder,
    bindings: HashMap<Ssa, Binding>,
    locals: Vec<Local>,
    lanes: Lanes,
    /// Whether the op being read is in the body of a generic with `red.fused`.
    is_fused: bool,
    /// The run of `vector.print` ops read so far.
    line: Vec<PrintPiece>,
}

fn not_a_form(what: impl std::fmt::Display) -> Error {
    Error::unsupported(format!(
        "{what}: the back ends read only the forms that --tt-to-linalg emits, which docs/linalg-forms.md lists"
    ))
}

impl<'a> Reader<'a> {
    fn function(&mut self, function: &Node) -> Result<()> {
        self.builder.kernel.name = function.text("sym_name").to_owned();
        self.builder.origin = self.handles.origin(function.place);
        self.builder.kernel.origin = self.builder.origin.clone();
        let (body, arguments) = (&self.graph.body, &self.graph.body.arguments);
        let (own, grid) = arguments.split_at(arguments.len().saturating_sub(GRID_ARGUMENTS));
        if grid.len() < GRID_ARGUMENTS || grid.iter().any(|&argument| *self.ty(argument) != graph::I32) {
            return Err(not_a_form("a kernel's last six arguments must be the i32 program counts and ids"));
        }
        for (number, &argument) in own.iter().enumerate() {
            self.parameter(function, number, argument)?;
        }
        for (place, &argument) in grid.iter().enumerate() {
            let pure = if place < 3 { OpKind::ProgramCount(place) } else { OpKind::ProgramId(place - 3) };
            let value = self.builder.pure(pure, Element::I32, &[]);
            self.bind(argument, value);
        }
        // Nothing receives what a kernel returns.
        self.body(body).map(drop)
    }

    fn parameter(&mut self, function: &Node, number: usize, argument: Ssa) -> Result<()> {
        let ty = self.ty(argument);
        let is_buffer = matches!(ty, graph::Type::Memref(memref) if memref.shape.is_none());
        if ty.is_shaped() && !is_buffer {
            return Err(not_a_form(format!("argument {number} is neither a scalar nor a memref<*x…>")));
        }
        let declared = match function.argument_attribute(number, "red.element") {
            Some(graph::Attribute::Text(name)) if is_buffer => graph::Type::from_name(name),
            _ => Some(ty.element().clone()),
        };
        let known = declared.and_then(|declared| Some((declared.machine_element()?, declared.to_string())));
        let (element, spelling) = known.ok_or_else(|| not_a_form(format!("the type {ty} is not supported here")))?;
        let divisibility =
            function.argument_hint(number, "red.divisibility").map_or(1, |hint| 1 << hint.trailing_zeros());
        self.builder.kernel.parameters.push(Parameter { element, spelling, is_buffer, divisibility });
        // Made here, so that each is read once however many blocks use it.
        let value = self.builder.pure(OpKind::Parameter(number), if is_buffer { Element::I64 } else { element }, &[]);
        self.bindings.insert(argument, if is_buffer { Binding::Buffer(number) } else { Binding::Value(value) });
        Ok(())
    }

    /// Reads a block whose arguments are bound, and gives what it yields.
    fn body(&mut self, body: &Body) -> Result<Vec<Value>> {
        let outer_origin = self.builder.origin.clone();
        for node in body.work() {
            if !node.is(Kind::Print) {
                self.end_line();
            }
            self.builder.origin = self.handles.origin(node.place);
            self.node(node).map_err(|error| error.at(&self.handles.origin(node.place)))?;
        }
        self.end_line();
        let yields = self.values(body.yields())?;
        self.builder.origin = outer_origin;
        Ok(yields)
    }

    fn body_with(&mut self, body: &Body, arguments: &[Value]) -> Result<Vec<Value>> {
        self.bind_all(&body.arguments, arguments)?;
        self.body(body)
    }

    fn node(&mut self, node: &Node) -> Result<()> {
        let kind = &node.kind;
        let is_whole_tile_op = match kind {
            Kind::LoopIndex | Kind::Extract => false,
            Kind::Forall | Kind::Copy | Kind::Alloc | Kind::Fence => true,
            _ => matches!(kind.dialect(), "linalg" | "tensor" | "bufferization"),
        };
        if is_whole_tile_op && self.lanes.is_body() {
            return Err(not_a_form(format!("`{kind}` cannot be nested in the body of another op")));
        }
        let results = match kind {
            Kind::For if node.is_scan_loop() && !self.lanes.is_body() => self.scan(node)?,
            Kind::For if node.has("red.tree") && !self.lanes.is_body() => self.tree(node)?,
            Kind::If | Kind::For | Kind::While => self.control_flow(node)?,
            Kind::Forall => self.forall(node)?,
            Kind::Generic | Kind::Matmul | Kind::BatchMatmul => {
                self.is_fused = node.has("red.fused");
                let results = self.generic(node)?;
                self.is_fused = false;
                results
            }
            Kind::LoopIndex => vec![self.loop_index(node)?],
            Kind::Reduce => self.reduce(node)?,
            Kind::Fill => self.fill(node)?,
            Kind::Transpose => vec![self.transpose(node)?],
            Kind::Empty | Kind::Poison => vec![self.undefined(node)?],
            Kind::ExpandShape | Kind::CollapseShape => vec![self.reshape(node)?],
            Kind::TensorCast => vec![self.hint(node)?],
            Kind::Scalar(ScalarOp::Cast(Cast::Bitcast)) if node.has("red.divisibility") => vec![self.hint(node)?],
            Kind::Extract => vec![self.extract(node)?],
            Kind::ToTensor => vec![self.local_content(node.operands[0])?],
            Kind::Copy | Kind::LinalgCopy => self.copy(node).map(|()| Vec::new())?,
            Kind::Materialize => self.materialize(node).map(|()| Vec::new())?,
            Kind::Address => vec![self.address(node)?],
            Kind::Load | Kind::LlvmLoad => vec![self.load(node, None)?],
            Kind::Store | Kind::LlvmStore => self.store(node).map(|()| Vec::new())?,
            Kind::AtomicRmw | Kind::CmpXchg => vec![self.atomic(node)?],
            Kind::MemrefAtomic | Kind::GenericAtomic => vec![self.memref_atomic(node)?],
            Kind::ExtractValue => vec![self.old_value(node)?],
            Kind::Fence => self.barrier(),
            Kind::Assume => self.assume(node)?,
            Kind::Assert => self.assert(node)?,
            Kind::Print => self.print(node).map(|()| Vec::new())?,
            Kind::Dealloc => Vec::new(),
            Kind::Call if node.has("red.asm") => self.inline_assembly(node)?,
            _ => match self.reference(node)? {
                Some(binding) => {
                    self.bindings.insert(node.results[0], binding);
                    return Ok(());
                }
                None => self.scalar(node)?,
            },
        };
        self.bind_all(&node.results, &results)
    }

    /// Reads the ops whose result only says where something is.
    fn reference(&mut self, node: &Node) -> Result<Option<Binding>> {
        Ok(Some(match node.kind {
            Kind::ExtractSlice => Binding::Part(self.value(node.operands[0])?, self.window(node)?),
            Kind::Alloc => self.allocate(node)?,
            Kind::Subview => self.subview(node)?,
            Kind::View => Binding::View(self.view(node)?),
            Kind::ByteView => self.byte_view(node)?,
            Kind::AssumeAlignment => self.binding(node.operands[0])?,
            Kind::IntToPtr => Binding::Pointer(self.pointer_from_address(node)?),
            Kind::ElementPointer => Binding::Pointer(self.element_pointer(node)?),
            _ => return Ok(None),
        }))
    }

    fn bind(&mut self, ssa: Ssa, value: Value) {
        self.bindings.insert(ssa, Binding::Value(value));
    }

    fn bind_all(&mut self, ssas: &[Ssa], values: &[Value]) -> Result<()> {
        if ssas.len() != values.len() {
            return Err(not_a_form(format!("this op has {} values where {} are expected", ssas.len(), values.len())));
        }
        ssas.iter().zip(values).for_each(|(&ssa, &value)| self.bind(ssa, value));
        Ok(())
    }

    fn binding(&self, ssa: Ssa) -> Result<Binding> {
        self.bindings.get(&ssa).cloned().ok_or_else(|| not_a_form("this op uses a value that is part of another form"))
    }

    /// A tensor as a tile of its shape, or a scalar as what it stands for in the current lanes.
    fn value(&mut self, ssa: Ssa) -> Result<Value> {
        match self.binding(ssa)? {
            Binding::Value(value) => Ok(value),
            Binding::Part(source, window) => self.part_as_tile(source, &window, &self.tile_type(ssa)?),
            _ => Err(not_a_form(format!("a value of type {} cannot be used here", self.ty(ssa)))),
        }
    }

    fn values(&mut self, ssas: &[Ssa]) -> Result<Vec<Value>> {
        ssas.iter().map(|&ssa| self.value(ssa)).collect()
    }

    fn ty(&self, ssa: Ssa) -> &'a graph::Type {
        self.graph.type_of(ssa)
    }

    fn element(&self, ssa: Ssa) -> Result<Element> {
        let ty = self.ty(ssa);
        ty.machine_element().ok_or_else(|| not_a_form(format!("the type {ty} is not supported here")))
    }

    /// The type of a scalar, or of the tile that a tensor or a local buffer holds.
    fn tile_type(&self, ssa: Ssa) -> Result<Type> {
        Ok(Type { element: self.element(ssa)?, shape: tensor::tile_shape(&self.ty(ssa).shape())? })
    }

    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.builder.type_of(value).clone()).collect()
    }
}
