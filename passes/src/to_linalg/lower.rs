//! Lowers a graph of `tt` ops to one of upstream ops. [`Lowering::triton_op`] lists all that is supported.

mod address;
mod assembly;
mod atomic;
mod block_pointer;
mod control;
mod debug;
mod dot;
mod elementwise;
mod externs;
mod facts;
mod float;
mod function;
mod hints;
mod memory;
mod pointer;
mod reduce;
mod shape;
mod strided;
mod tile;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

pub use function::function;
use red_dialects::parse::emit_advice;

use self::block_pointer::BlockPointer;
use self::function::Buffer;
use self::pointer::Pointer;
use self::tile::Tile;
use super::Options;
use super::builder::Builder;
use super::flow::Flow;
use crate::error::{Error, Result};
use crate::mlir::graph::{Block, Effect, Graph, Kind, Op, Tt, Type, Value};
use crate::mlir::import::Handles;
use crate::scalar::ScalarOp;

/// What a value of the input became.
#[derive(Clone)]
enum Lowered {
    Tile(Tile),
    Pointer(Pointer),
    Block(Box<BlockPointer>),
}

struct Lowering<'a> {
    b: &'a Builder,
    source: &'a Graph,
    handles: &'a Handles<'a>,
    options: &'a Options,
    flow: Flow<'a>,
    /// Only reductions and scans are lowered. Every other op is copied.
    verbatim: bool,
    values: RefCell<Vec<Option<Lowered>>>,
    /// For an integer tensor, the uniform amount by which it differs from its root in `flow`.
    steps: RefCell<HashMap<Value, Value>>,
    /// The tensor of rank 0 that a scalar was extracted from.
    extracted_from: RefCell<HashMap<Value, Value>>,
    /// By the number of a value, whether control flow depends on it.
    steering: OnceCell<Vec<bool>>,
    /// By the number of the pointer argument. Their casts have the numbers after those of all arguments.
    buffers: HashMap<usize, Buffer>,
    /// The program counts, then the program ids.
    grid: Vec<Value>,
}

/// Lowers the reductions and scans of an excerpt.
pub fn excerpt(source: &Graph, handles: &Handles, options: &Options) -> Result<Graph> {
    let builder = Builder::default();
    let body =
        Lowering { verbatim: true, ..Lowering::new(&builder, source, handles, options) }.copy_block(&source.body)?;
    Ok(Graph { body, types: builder.into_types() })
}

impl From<Tile> for Lowered {
    fn from(tile: Tile) -> Self {
        Self::Tile(tile)
    }
}

impl From<Pointer> for Lowered {
    fn from(pointer: Pointer) -> Self {
        Self::Pointer(pointer)
    }
}

impl From<BlockPointer> for Lowered {
    fn from(block: BlockPointer) -> Self {
        Self::Block(Box::new(block))
    }
}

fn one(result: impl Into<Lowered>) -> Vec<Lowered> {
    vec![result.into()]
}

impl<'a> Lowering<'a> {
    fn new(b: &'a Builder, source: &'a Graph, handles: &'a Handles, options: &'a Options) -> Self {
        Self {
            b,
            source,
            handles,
            options,
            flow: Flow::new(source),
            verbatim: false,
            values: RefCell::new(vec![None; source.types.len()]),
            steps: RefCell::default(),
            extracted_from: RefCell::default(),
            steering: OnceCell::new(),
            buffers: HashMap::new(),
            grid: Vec::new(),
        }
    }

    /// Lowers the ops of `block`, up to its terminator.
    fn work(&self, block: &Block) -> Result<()> {
        let outer = self.b.place.get();
        for op in block.work() {
            self.b.place.set(op.place);
            let results = self.op(op).map_err(|error| error.at(&self.handles.origin(op.place)))?;
            for (&result, lowered) in op.results.iter().zip(results) {
                self.bind(result, lowered);
            }
            self.keep_hints(op)?;
        }
        self.b.place.set(outer);
        Ok(())
    }

    fn op(&self, op: &Op) -> Result<Vec<Lowered>> {
        match op.kind {
            Kind::Tt(tt) if !self.verbatim || matches!(tt, Tt::Reduce | Tt::Scan) => self.triton_op(tt, op),
            _ if self.verbatim || op.is_scan_loop() => self.copy(op),
            Kind::For => self.for_loop(op),
            Kind::While => self.while_loop(op),
            Kind::If => self.choice(op),
            Kind::Assume if !self.options.is_format_1() => self.assumption(op),
            Kind::Constant => self.constant(op),
            Kind::Poison => self.poison(self.result_type(op)).map(one),
            Kind::Scalar(ScalarOp::Select) if self.result_type(op).pointee().is_some() => self.select_pointer(op),
            _ if matches!(op.kind.dialect(), "arith" | "math") => self.elementwise(op),
            _ => self.copy(op),
        }
    }

    fn triton_op(&self, tt: Tt, op: &Op) -> Result<Vec<Lowered>> {
        use Tt::*;
        match tt {
            ProgramCount => self.grid_value(op, 0),
            ProgramId => self.grid_value(op, 3),
            Range => self.make_range(op),

            Splat | Broadcast => self.rearrange(op, Self::broadcast),
            ExpandDims | Reshape | Unsplat => self.rearrange(op, Self::reshape),
            Trans if op.has("order") => self.rearrange(op, |this, tile, _| this.transpose(tile, op.integers("order"))),
            Trans => {
                self.rearrange(op, |this, tile, _| this.transpose(tile, &Vec::from_iter((0..tile.rank() as i64).rev())))
            }
            Join | Cat => self.join_or_cat(op),
            Split => self.split(op),
            Gather => self.gather(op),

            AddPtr => self.add_pointer(op),
            IntToPtr => self.typed(self.tile(op.operands[0])?, self.result_type(op)).map(one),
            PtrToInt => self.tile(op.operands[0]).map(one),
            Bitcast if self.result_type(op).pointee().is_some() => self.cast_pointer(op),
            MakeBlockPointer | MakeDescriptor => self.make_block(op),
            Advance => self.advance(op),

            Load => self.load_op(op),
            Store => self.store_op(op),
            DescriptorLoad | DescriptorGather => self.descriptor_load(op),
            DescriptorStore | DescriptorScatter => self.descriptor_store(op),
            DescriptorReduce => self.descriptor_reduce(op),
            AtomicRmw => self.atomic_rmw(op),
            AtomicCas => self.atomic_cas(op),
            AtomicLoad => self.atomic_load(op),
            AtomicStore => self.atomic_store(op),
            AtomicPoll => self.atomic_poll(op),
            GpuBarrier | Barrier => self.barrier(),
            GridWait | GridLaunch => Ok(Vec::new()),

            Reduce => self.reduce(op),
            Scan => self.scan(op),
            Dot => self.dot(op),
            DotScaled => self.dot_scaled(op),
            Histogram => self.histogram(op),

            Assert => self.assert(op),
            Print => self.print(op),

            Map => self.map_elementwise(op),
            Extern => self.extern_elementwise(op),
            Bitcast | FpToFp | Clamp | MulHigh | PreciseSqrt | PreciseDiv | ApproxDiv => self.elementwise(op),

            InlineAsm => self.inline_assembly(op),
            RawDescriptor | TensorMap | TensorMapFence => Err(block_pointer::raw_descriptor()),
            Func | Call | Return | ReduceReturn | ScanReturn | MapReturn => {
                Err(Error::unsupported(format!("'{}' cannot be converted here", op.kind)))
            }
        }
    }

    /// With the `remarks` option, says something of the op that is being lowered.
    fn remark(&self, message: impl std::fmt::Display) {
        if self.options.remarks {
            emit_advice(self.handles.locations[self.b.place.get().0 as usize], &message.to_string(), false);
        }
    }

    fn warn(&self, message: &str) {
        emit_advice(self.handles.locations[self.b.place.get().0 as usize], message, true);
    }

    fn bind(&self, value: Value, lowered: impl Into<Lowered>) {
        self.values.borrow_mut()[value.index()] = Some(lowered.into());
    }

    fn lowered(&self, value: Value) -> Result<Lowered> {
        self.values.borrow()[value.index()].clone().ok_or_else(|| Error::internal("a value was never lowered"))
    }

    fn result_type(&self, op: &Op) -> &'a Type {
        self.source.type_of(op.results[0])
    }

    /// A value as plain data. Pointers become addresses.
    fn tile(&self, value: Value) -> Result<Tile> {
        match self.lowered(value)? {
            Lowered::Tile(tile) => Ok(tile),
            Lowered::Pointer(pointer) => Ok(self.addresses(&pointer)),
            Lowered::Block(_) => Err(block_pointer::not_data()),
        }
    }

    fn tiles(&self, values: &[Value]) -> Result<Vec<Tile>> {
        values.iter().map(|&value| self.tile(value)).collect()
    }

    fn optional_tile(&self, op: &Op, operand: usize) -> Result<Option<Tile>> {
        op.operands.get(operand).map(|&value| self.tile(value)).transpose()
    }

    fn scalars(&self, values: &[Value]) -> Result<Vec<Value>> {
        values.iter().map(|&value| Ok(self.tile(value)?.value)).collect()
    }

    /// Plain data as a value of the input's type `ty`. This undoes [`Self::tile`].
    fn typed(&self, tile: Tile, ty: &Type) -> Result<Lowered> {
        match ty.pointee() {
            _ if ty.is_block() => Err(block_pointer::not_data()),
            Some(pointee) => Ok(self.pointer_at(&tile, super::flow::Provenance::ADDRESS, pointee).into()),
            None => Ok(tile.into()),
        }
    }

    fn typed_results(&self, op: &Op, tiles: impl IntoIterator<Item = Tile>) -> Result<Vec<Lowered>> {
        tiles
            .into_iter()
            .zip(&op.results)
            .map(|(tile, &result)| self.typed(tile, self.source.type_of(result)))
            .collect()
    }

    /// Binds values of the input to scalars or tensors of the output.
    fn bind_data(&self, values: &[Value], data: &[Value]) -> Result<()> {
        for (&value, &data) in values.iter().zip(data) {
            self.bind(value, self.typed(self.tile_of(data), self.source.type_of(value))?);
        }
        Ok(())
    }

    /// Values of the input as they cross into an op that this pass knows nothing of.
    fn data(&self, values: &[Value]) -> Result<Vec<Value>> {
        let data = |&value: &Value| {
            let tile = self.tile(value)?;
            Ok(if self.source.type_of(value).is_tensor() { self.tensor(&tile) } else { tile.value })
        };
        values.iter().map(data).collect()
    }

    fn data_types(&self, values: &[Value]) -> Vec<Type> {
        let data_type = |&value: &Value| match self.source.type_of(value) {
            Type::Tensor(shape, element) => Type::tensor(shape, &element.stored()),
            scalar => scalar.stored(),
        };
        values.iter().map(data_type).collect()
    }

    /// The op as it is, on the lowered operands.
    fn copy_of(&self, op: &Op) -> Result<Op> {
        let mut all = op.operands.iter().chain(&op.results).chain(op.blocks().flat_map(|block| &block.arguments));
        // These only move elements about, so addresses serve them as well as pointers.
        let takes_any_element = matches!(op.kind.dialect(), "tensor" | "linalg" | "scf");
        if !takes_any_element && all.any(|&value| self.source.type_of(value).pointee().is_some()) {
            return Err(Error::unsupported(format!("'{}' on pointers cannot be converted", op.kind)));
        }
        let mut copy = Op { attributes: op.attributes.clone(), ..Op::new(op.kind.clone(), &self.data(&op.operands)?) };
        copy.attributes.retain(|entry| self.verbatim || !entry.0.starts_with("tt."));
        for region in &op.regions {
            copy.regions.push(region.as_ref().map(|block| self.copy_block(block)).transpose()?);
        }
        Ok(copy)
    }

    fn copy(&self, op: &Op) -> Result<Vec<Lowered>> {
        let effect = if is_pure(op) { Effect::None } else { Effect::Always };
        let results = self.b.emit(self.copy_of(op)?.with_effect(effect), &self.data_types(&op.results));
        self.typed_results(op, results.into_iter().map(|result| self.tile_of(result)))
    }

    fn copy_block(&self, block: &Block) -> Result<Block> {
        self.bind_data(&block.arguments, &self.b.open(&self.data_types(&block.arguments)))?;
        self.work(block)?;
        match block.ops.last() {
            Some(terminator) => Ok(self.b.close_with(self.copy_of(terminator)?)),
            None => Ok(self.b.close_unterminated()),
        }
    }
}

/// Whether an op of the input, leaving aside those nested in it, may be moved, repeated or dropped.
fn is_pure(op: &Op) -> bool {
    use Tt::*;
    match op.kind {
        Kind::Tt(Extern | InlineAsm) => op.flag("pure"),
        Kind::Tt(
            Load | Store | GpuBarrier | Barrier | Assert | Print | GridWait | GridLaunch | TensorMap | TensorMapFence,
        )
        | Kind::Tt(DescriptorLoad | DescriptorGather | DescriptorStore | DescriptorScatter | DescriptorReduce)
        | Kind::Tt(AtomicRmw | AtomicCas | AtomicLoad | AtomicStore | AtomicPoll) => false,
        Kind::Tt(_) => true,
        _ => matches!(op.kind.dialect(), "arith" | "math" | "scf" | "ub" | "tensor"),
    }
}
