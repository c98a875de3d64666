//! Kernels, blocks, ops and values.

use super::bits::index_bits;
use super::{Access, Accuracy, AtomicUpdate, Binary, Cast, Element, Ordering, ScalarOp, Scope};
use crate::error::Origin;
use serde::{Deserialize, Serialize};

/// An SSA value. It is visible after its op, in that block and the blocks nested there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

/// A scalar when `shape` is empty. Every extent is a power of two.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub element: Element,
    pub shape: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub name: String,
    /// The kernel's own parameters, without the six of the grid.
    pub parameters: Vec<Parameter>,
    pub body: Block,
    /// The type of each value, by its number.
    pub types: Vec<Type>,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    /// A scalar's type, or the type that a buffer holds.
    pub element: Element,
    /// That type as the linalg spells it, which tells the fp8 kinds apart.
    pub spelling: String,
    pub is_buffer: bool,
    /// A power of two that divides the integer, or the buffer's address. 1 if nothing is known.
    pub divisibility: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    pub arguments: Vec<Value>,
    pub ops: Vec<Op>,
    pub yields: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Op {
    pub kind: OpKind,
    pub results: Vec<Value>,
    pub origin: Origin,
}

/// The operands of an element-wise op (`Apply`, `Map`, the memory ops, `Assert` and `Print`) are each a scalar or
/// have the op's one shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OpKind {
    /// Every element has these bits, zero-extended.
    Constant(u64),
    /// The bits of each element, in row-major order.
    Table(Vec<u64>),
    /// A scalar parameter, or a buffer's address as an `I64`.
    Parameter(usize),
    /// An `I32`, along axis 0, 1 or 2 of the grid.
    ProgramId(usize),
    ProgramCount(usize),
    /// Each element is its own index along `axis`, in the result's integer type.
    Iota {
        axis: usize,
    },
    /// At least one operand has the result's shape.
    Apply {
        op: ScalarOp,
        operands: Vec<Value>,
    },
    /// Runs `body`, a block of scalars with control flow in it, once for each element.
    Map {
        operands: Vec<Value>,
        body: Block,
    },
    /// The kernel's own inline assembly. Its results have one shape, and each operand has that or is a scalar.
    Assembly {
        assembly: super::Assembly,
        operands: Vec<Value>,
    },
    /// A splat, broadcast or transpose. Source axis `d` follows result axis `axes[d]`, or stays at 0 if that is `None`,
    /// which only an axis of extent 1 may do. Axes that follow each other have the same extent.
    View {
        source: Value,
        axes: Vec<Option<usize>>,
    },
    /// The same elements in the same row-major order.
    Reshape(Value),
    /// The integers of `source`, with what the kernel claims of each axis. A scalar has one claim, of divisibility.
    /// Kernels claim too much, so as in Triton a claim decides only how wide an access is.
    Hint {
        source: Value,
        axes: Vec<AxisHint>,
    },
    /// Fixes `axis` at `index`, and drops it.
    Slice {
        source: Value,
        axis: usize,
        index: u32,
    },
    /// `source[indices]`. There is an integer index for each source axis, a scalar or of the result's shape.
    /// An index out of range gives some element, and touches no other memory.
    Gather {
        source: Value,
        indices: Vec<Value>,
    },
    /// Combines along `axis`, in any order, and drops it. `combiner` takes the scalars of one side and then those
    /// of the other, and may use scalars from outside. There is no start value.
    Reduce {
        inputs: Vec<Value>,
        axis: usize,
        combiner: Block,
    },
    /// An inclusive scan. `combiner` takes the part already scanned first.
    Scan {
        inputs: Vec<Value>,
        axis: usize,
        reverse: bool,
        combiner: Block,
    },
    Dot(Dot),
    /// A histogram or the like: `result[i] = start[i]`, then `step` for each `k` below `trips`, in order.
    /// `step` takes an element of each input, then the running value. Each input is viewed as in `View`, where the
    /// axis after the result's last stands for `k`.
    Fold {
        inputs: Vec<(Value, Vec<Option<usize>>)>,
        start: Value,
        trips: u32,
        step: Block,
    },
    /// Lanes that are masked off give `other`.
    Load {
        access: Access,
        other: Option<Value>,
    },
    Store {
        access: Access,
        value: Value,
    },
    /// May bring elements of this type into the cache. It never faults, and may pass any store.
    Prefetch {
        access: Access,
        element: Element,
    },
    /// Starts to copy a tile into a slot of a ring in LDS. Lanes that are masked off give zero.
    Fetch {
        access: Access,
        ring: Ring,
        slot: Value,
    },
    /// What the slot holds. It can be used until the next `Pace::Await`.
    Fetched {
        ring: Ring,
        slot: Value,
    },
    Pace(Pace),
    /// Gives the old value, or zero in lanes that are masked off.
    Atomic {
        access: Access,
        update: AtomicUpdate,
        value: Value,
        ordering: Ordering,
        scope: Scope,
    },
    /// Orders all of this program's memory accesses before it with those after it.
    Barrier,
    /// Prints `message` and stops the launch if any element of `condition` is false.
    Assert {
        condition: Value,
        message: String,
    },
    /// Prints `pieces` once for each element where `mask` holds.
    Print {
        pieces: Vec<PrintPiece>,
        mask: Option<Value>,
    },
    /// The scalar `I1` is known to be true.
    Assume(Value),
    /// The condition is a scalar.
    If {
        condition: Value,
        then: Block,
        otherwise: Block,
    },
    /// As `scf.for`, with a signed comparison. `body` takes the counter and then the carried values.
    For {
        lower: Value,
        upper: Value,
        step: Value,
        starts: Vec<Value>,
        body: Block,
        schedule: Schedule,
    },
    /// As `scf.while`. `before` yields the condition, then the values that go to `after` or out of the loop.
    While {
        starts: Vec<Value>,
        before: Block,
        after: Block,
    },
}

/// Room in LDS for one load's tiles of several trips.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ring {
    pub number: u32,
    pub slots: u32,
    pub element: Element,
    /// The one of the tile's two that runs along memory.
    pub axis: usize,
}

/// Keeps the fetches in step with the loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pace {
    /// Ends a batch of them.
    Commit,
    /// Waits for all but the last `pending` batches, and for every use of what was fetched before.
    Await { pending: u32 },
    /// Waits for all, and frees the rings.
    Drain,
}

/// How a loop may run. It never changes what the loop computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Schedule {
    /// How many trips the kernel wants in one. Without it the back end chooses.
    pub unroll: Option<u32>,
    /// How many trips it wants under way at once.
    pub stages: Option<u32>,
    /// How many trips a rewrite expects, where the bounds no longer show it.
    pub likely_trips: Option<u32>,
    /// Whether a test has shown that no store changes what it loads later.
    pub are_apart: bool,
    /// Whether it only takes the trips that an unrolled loop leaves.
    pub is_rest: bool,
}

/// `tl.multiple_of`, `tl.max_contiguous` and `tl.max_constancy`. Each is a power of two, and 1 says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AxisHint {
    /// Divides the first element of each contiguous run.
    pub divisibility: u64,
    /// The length of the aligned runs that count up by one.
    pub contiguity: u32,
    /// The length of the aligned runs that repeat one value.
    pub constancy: u32,
}

/// `start + left × right`, over the last two axes. Any axis before those is a batch. Each factor is first widened to
/// the result's type, an integer by its sign, and the products are added in order, except by matrix cores.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dot {
    pub left: Value,
    pub right: Value,
    pub start: Value,
    pub precision: InputPrecision,
}

/// How much of each factor a dot must use. Using more is always right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InputPrecision {
    #[default]
    Ieee,
    /// Ten bits of the fraction.
    Tf32,
}

/// A back end has its own `N` stand for each number.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PrintPiece<N = Value> {
    /// Plain text, never a format. Line ends are part of it.
    Text(String),
    Number(N, NumberStyle),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum NumberStyle {
    /// A signed integer, or a float.
    Plain,
    /// With spaces in front, up to `width` characters.
    Unsigned { width: u8 },
    /// The bits of an integer, in as many hexadecimal digits as its type holds, with no prefix.
    Hex,
}

impl PrintPiece {
    pub fn map<N>(&self, number: impl FnOnce(Value) -> N) -> PrintPiece<N> {
        match self {
            Self::Text(text) => PrintPiece::Text(text.clone()),
            Self::Number(value, style) => PrintPiece::Number(number(*value), *style),
        }
    }
}

impl Dot {
    /// How a dot that gives this type widens, multiplies and adds.
    pub fn ops(element: Element) -> [ScalarOp; 3] {
        let (widen, multiply, add) = match element.is_float() {
            true => (Cast::ExtF, Binary::MulF, Binary::AddF),
            false => (Cast::ExtSI, Binary::MulI, Binary::AddI),
        };
        [ScalarOp::Cast(widen), multiply.into(), add.into()]
    }

    /// Each factor with the axes that it follows, as the inputs of a `Fold` whose result has `rank` axes.
    pub fn factors(&self, rank: usize) -> [(Value, Vec<Option<usize>>); 2] {
        let following = |last: [usize; 2]| (0..rank - 2).chain(last).map(Some).collect();
        [(self.left, following([rank - 2, rank])), (self.right, following([rank, rank - 1]))]
    }
}

impl Type {
    pub fn scalar(element: Element) -> Self {
        Self { element, shape: Vec::new() }
    }

    pub fn is_scalar(&self) -> bool {
        self.shape.is_empty()
    }

    pub fn count(&self) -> u64 {
        self.shape.iter().map(|&extent| u64::from(extent)).product()
    }

    pub fn bytes(&self) -> u64 {
        self.count() * u64::from(self.element.bytes())
    }
}

impl Kernel {
    pub fn type_of(&self, value: Value) -> &Type {
        &self.types[value.0 as usize]
    }

    pub fn element(&self, value: Value) -> Element {
        self.type_of(value).element
    }

    pub fn shape(&self, value: Value) -> &[u32] {
        &self.type_of(value).shape
    }

    /// The shape of the tiles among the operands of an element-wise op.
    pub fn common_shape(&self, operands: &[Value]) -> &[u32] {
        operands.iter().map(|&operand| self.shape(operand)).find(|shape| !shape.is_empty()).unwrap_or_default()
    }

    pub fn new_value(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value(self.types.len() as u32 - 1)
    }

    /// How many index bits a tile has.
    pub fn bits(&self, value: Value) -> usize {
        index_bits(self.shape(value))
    }

    /// The index bits of the largest tile that an op takes or gives.
    pub fn op_bits(&self, op: &Op) -> usize {
        op.kind.operands().iter().chain(&op.results).map(|&value| self.bits(value)).max().unwrap_or(0)
    }

    /// The type of the elements that an access moves.
    pub fn moved(&self, op: &Op) -> Element {
        match op.kind {
            OpKind::Prefetch { element, .. } | OpKind::Fetch { ring: Ring { element, .. }, .. } => element,
            OpKind::Store { value, .. } => self.element(value),
            _ => self.element(op.results[0]),
        }
    }
}

impl From<Binary> for ScalarOp {
    fn from(binary: Binary) -> Self {
        Self::Binary(binary, Accuracy::Full)
    }
}
