//! The lane IR: the program that each thread runs, on scalars, with structured control flow.

pub mod barriers;
mod builder;
pub mod convergence;
mod display;
pub mod idle;
pub mod pieces;
#[cfg(test)]
mod tests;

pub use builder::Builder;

use super::cost::Traffic;
use super::plan::layout::Workgroup;
use crate::error::Origin;
use crate::target::{Chip, Core};
use crate::tile::{Assembly, AtomicUpdate, Cache, Element, Eviction, Ordering, PrintPiece, ScalarOp, Scope};
use barriers::Touch;
use std::collections::HashMap;
use std::rc::Rc;

/// An SSA value of one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(pub u32);

#[derive(Clone, Copy, Debug)]
pub struct RegInfo {
    pub element: Element,
    /// A constant has no instruction, and is visible everywhere.
    pub constant: Option<u64>,
}

pub struct Program {
    pub body: Vec<Inst>,
    pub regs: Vec<RegInfo>,
    pub tables: Vec<(Element, Vec<u64>)>,
    pub workgroup: Workgroup,
    pub lds_bytes: u32,
    /// The element type and length of each array that a thread keeps in memory.
    pub arrays: Vec<(Element, u32)>,
    /// Where the kernel first calls each library function.
    pub calls: Vec<(String, Origin)>,
    /// For the cost model. A loop is known by its counter.
    pub likely_trips: HashMap<Reg, u64>,
    pub traffic: Traffic,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub operands: Vec<Reg>,
    pub results: Vec<Reg>,
    /// The op that it comes from. The bookkeeping of a whole kernel has none.
    pub origin: Option<Rc<Origin>>,
}

#[derive(Clone, Debug, Default)]
pub struct Region {
    pub arguments: Vec<Reg>,
    pub body: Vec<Inst>,
    pub yields: Vec<Reg>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Pure(Pure),
    /// Takes a value, and for `Index` a lane. Every lane of the wave must run it.
    Move(Move),
    /// Takes an address, then what each element is if masked off.
    Load(Global),
    /// Takes an address, and brings what is there into the cache.
    Prefetch(Global),
    /// Takes an address, then the elements.
    Store(Global),
    /// Takes a flat address that is not masked, the value, and for a compare-and-swap the expected one. Without a
    /// result it is a relaxed sum, and takes a vector of floats.
    Atomic {
        global: Global,
        update: AtomicUpdate,
        ordering: Ordering,
        scope: Scope,
    },
    Fence(Ordering, Scope),
    /// Takes a byte offset in LDS. The elements are adjacent, and aligned to their whole size.
    SharedLoad,
    SharedStore,
    /// Takes a lane's elements of the left factor, the right one and the sums. Every lane of the wave must run it.
    Matrix {
        core: &'static Core,
        /// Which of its formats each factor has, if it takes fp8.
        are_bf8: [bool; 2],
        /// Whether it ends its dot's steps along k.
        is_last: bool,
    },
    /// `ldmatrix`. Takes the byte offset in LDS of the row that this lane names. Every lane of the wave must run it.
    MatrixLoad {
        is_transposed: bool,
    },
    Async(Async),
    /// Takes an index into one of the thread's arrays.
    ArrayLoad(usize),
    ArrayStore(usize),
    /// Announces the accesses that follow, so that barriers can be placed.
    Touch(Box<Touch>),
    /// Every thread of the workgroup must run it. It always orders LDS.
    Barrier {
        orders_global: bool,
    },
    /// Takes `pack` elements of each operand in turn, and gives its results in that way.
    Assembly(Box<Assembly>),
    /// Takes the numbers.
    Print(Vec<PrintPiece<()>>),
    /// Prints the message and stops the launch.
    Fail(String),
    If(Box<[Region; 2]>),
    /// Runs at least once. The region yields whether to go on, then the next values, which are the results at the end.
    Loop(Box<Region>),
}

/// NVIDIA's work that goes on while the thread does.
#[derive(Clone, Debug)]
pub enum Async {
    /// Takes an address, a byte offset in LDS, and whether to act. A lane that is masked off writes zeros.
    Copy { global: Global, bytes: u32 },
    /// Ends a batch of copies.
    Commit,
    /// Waits for all but this many of the thread's batches.
    AwaitCopies(u32),
    /// Lets products see what the thread has written to LDS.
    Publish,
    /// A batch of its own. Takes the right factor's offset in LDS, the left one's or its elements, and the sums.
    Product(Box<GroupProduct>),
    /// Waits for all but this many batches. Takes the results of those before, and gives them ready for use.
    AwaitProducts(u32),
}

/// Four waves' product of 64 rows.
#[derive(Clone, Debug)]
pub struct GroupProduct {
    pub factor: Element,
    /// `None` if it is in registers.
    pub left: Option<GroupFactor>,
    pub right: GroupFactor,
    /// If not, it takes no sums and starts from zero.
    pub adds: bool,
}

/// A factor in LDS. It lies in panels of swizzled rows.
#[derive(Clone, Debug)]
pub struct GroupFactor {
    /// Where each step along k starts.
    pub offsets: Vec<u32>,
    /// Whether k picks the row.
    pub is_transposed: bool,
    pub row_bytes: u32,
    pub panel_bytes: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pure {
    /// With several results it is as many ops done together, and takes the first one's operands first.
    Scalar(ScalarOp),
    Parameter(usize),
    /// The address of a buffer parameter.
    Address(usize),
    ProgramId(usize),
    ProgramCount(usize),
    /// The thread's number within its workgroup.
    Thread,
    /// The number of the first thread of this wave.
    WaveStart,
    Table(usize),
    /// Its operand, which a finished collective has made the same across these thread bits.
    Agreed(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Move {
    /// AMD's data-parallel primitive with this control word. A lane with no source gets zero.
    Dpp(u32),
    /// From the other row of 16, at the lanes that these nibbles name.
    OtherRow(u64),
    /// From the lane whose number differs in these bits.
    Xor(u32),
    /// From this lane to all.
    Lane(u32),
    Index,
}

/// A global access. Its address is `ADDRESS_OPERANDS` operands: an `I64` of bytes from the buffer that all lanes of
/// a wave share, more bytes, the mask, and an `I32` limit.
#[derive(Clone, Copy, Debug)]
pub struct Global {
    pub buffer: Option<usize>,
    /// If set, the second operand is an `I32`, and is at least the limit in each lane that is masked off. The hardware
    /// then drops that lane. Otherwise it is an `I64`, and the limit means nothing.
    pub windowed: bool,
    /// A constant number of bytes to add. A window has one only if its limit is `WINDOW_BYTES`.
    pub displacement: i64,
    pub volatile: bool,
    pub cache: Cache,
    /// Set inside a combiner or a map, where no `Touch` announces it.
    pub per_element: bool,
    pub eviction: Eviction,
    /// In a grid of at least the first number of programs, and under the second, it is the first to be evicted.
    pub streamed: Option<[u64; 2]>,
}

/// A swizzle repeats after this many bytes, and a group of waves takes it from the address.
pub const PANEL_ALIGNMENT: u32 = 1024;
pub const ADDRESS_OPERANDS: usize = 4;
/// No limit is larger, so an offset of twice this is out of every window, whatever constant is added to it.
pub const WINDOW_BYTES: i64 = 1 << 30;

impl Program {
    pub fn element(&self, reg: Reg) -> Element {
        self.regs[reg.0 as usize].element
    }

    pub fn constant(&self, reg: Reg) -> Option<u64> {
        self.regs[reg.0 as usize].constant
    }

    pub fn uses_cores(&self) -> bool {
        self.groups_waves() || self.has(|kind| matches!(kind, Kind::Matrix { .. }))
    }

    pub fn groups_waves(&self) -> bool {
        self.has(|kind| matches!(kind, Kind::Async(Async::Product(_))))
    }

    fn has(&self, test: impl Fn(&Kind) -> bool) -> bool {
        self.body.iter().any(|inst| inst.holds(&|inner| test(&inner.kind)))
    }

    /// Whether the launch must ask for its LDS.
    pub fn has_dynamic_lds(&self, chip: &Chip) -> bool {
        self.lds_bytes > chip.lds_bytes
    }

    pub fn new_reg(&mut self, element: Element, constant: Option<u64>) -> Reg {
        self.regs.push(RegInfo { element, constant });
        Reg(self.regs.len() as u32 - 1)
    }
}

impl Inst {
    pub fn new(kind: Kind, operands: impl Into<Vec<Reg>>, results: impl Into<Vec<Reg>>) -> Self {
        Self { kind, operands: operands.into(), results: results.into(), origin: None }
    }

    pub fn binary(op: impl Into<ScalarOp>, operands: [Reg; 2], result: Reg) -> Self {
        Self::new(Kind::Pure(Pure::Scalar(op.into())), operands, [result])
    }

    pub fn at(self, origin: &Option<Rc<Origin>>) -> Self {
        Self { origin: origin.clone(), ..self }
    }

    pub fn regions(&self) -> &[Region] {
        match &self.kind {
            Kind::If(arms) => &arms[..],
            Kind::Loop(body) => std::slice::from_ref(body),
            _ => &[],
        }
    }

    pub fn regions_mut(&mut self) -> &mut [Region] {
        match &mut self.kind {
            Kind::If(arms) => &mut arms[..],
            Kind::Loop(body) => std::slice::from_mut(body),
            _ => &mut [],
        }
    }

    pub fn has_barrier(&self) -> bool {
        self.holds(&|inner| matches!(inner.kind, Kind::Barrier { .. }))
    }

    /// Whether this instruction, or one inside it, passes `test`.
    pub fn holds(&self, test: &impl Fn(&Inst) -> bool) -> bool {
        test(self) || self.regions().iter().flat_map(|region| &region.body).any(|inner| inner.holds(test))
    }
}

/// Visits every instruction, each before those inside it.
pub fn walk<'a>(body: &'a [Inst], visit: &mut impl FnMut(&'a Inst)) {
    for inst in body {
        visit(inst);
        inst.regions().iter().for_each(|region| walk(&region.body, visit));
    }
}
