//! Walks the kernel, and sends each op to its lowering.

use std::collections::HashMap;

use super::Options;
use super::builder::Ssa;
use super::fuse::Home;
use super::host::{self, Argument, Site, SiteKind};
use super::index::{Index, Tile, WIDEST_STRIDE};
use super::line::ClearAccesses;
use super::object::{ENTRY_NAME, Needs};
use super::prefetch::Stream;
use super::progression::Recipe;
use crate::error::{Error, ErrorKind, Origin, Result};
use crate::llvm::{Attribute, Builder, Label, Module, Odds, Place};
use crate::scalar::{Element, IntPredicate};
use crate::tile::analysis::{GridDependences, Progressions, Sources};
use crate::tile::{Access, Kernel, Op, OpKind, PrintPiece, Value};

/// The lanes of the widest vector, as a power of two. It spans several registers, whose work overlaps.
pub(super) const MOST_LANE_BITS: usize = 5;
/// How far `Tile::read` may go past a tile's end, in elements.
const OVERREAD: usize = (WIDEST_STRIDE as usize) << MOST_LANE_BITS;
const SCRATCH_LIMIT: usize = 1 << 30;

/// The parameters of `host::Entry`.
pub(super) struct Entry<'k> {
    frame: Ssa<'k>,
    scratch: Ssa<'k>,
    arguments: Ssa<'k>,
    grid: Ssa<'k>,
    pub failed: Ssa<'k>,
}

pub(super) struct Lowering<'k> {
    pub kernel: &'k Kernel,
    pub sources: &'k Sources<'k>,
    pub progressions: Progressions<'k>,
    pub grid: GridDependences,
    pub options: Options,
    pub may_overlap: bool,
    pub needs: Needs,
    pub b: Builder<'k>,
    pub entry: Entry<'k>,
    pub homes: HashMap<Value, Home<'k>>,
    /// The loads that have been put off, in order.
    pub pending_loads: Vec<Value>,
    /// The values that the loop being written also keeps for later ones.
    pub kept: HashMap<Value, Tile<'k>>,
    /// What the loop being written has evaluated.
    pub evaluated: HashMap<(Value, Index<'k>), Ssa<'k>>,
    /// The accesses that the loop being written need not test.
    pub clear: ClearAccesses<'k>,
    /// Where each access keeps its last address.
    pub address_slots: HashMap<*const Access, Ssa<'k>>,
    /// How each integer vector was made.
    pub recipes: HashMap<Ssa<'k>, Recipe<'k>>,
    /// The loads whose next tiles no loop has prefetched, and those offered to the loop being written.
    pub streams: Vec<Stream<'k>>,
    pub idle_streams: Vec<Stream<'k>>,
    /// Tiles are stacked in the scratch memory, and a block's are dropped at its end.
    pub scratch_top: usize,
    lane_slots: Vec<Ssa<'k>>,
    stop: Label<'k>,
}

/// Unless arguments `may_overlap`, a load may share a loop with a store to another argument.
pub(super) fn lower(kernel: &Kernel, options: &Options, may_overlap: bool) -> Result<(Module, Needs)> {
    let (module, sources) = (Module::for_host()?, Sources::new(kernel));
    let (b, mut needs) = (module.builder(), Ok(Needs::default()));
    let function = b.define(Element::I32, ENTRY_NAME, &[b.pointer(0); 5], |_, parameters| {
        let [frame, scratch, arguments, grid, failed] = [0, 1, 2, 3, 4].map(|place| parameters[place]);
        let lowering = Lowering {
            kernel,
            sources: &sources,
            progressions: Progressions::new(&sources),
            grid: GridDependences::new(kernel),
            options: *options,
            may_overlap,
            needs: Needs::default(),
            b,
            entry: Entry { frame, scratch, arguments, grid, failed },
            homes: HashMap::new(),
            pending_loads: Vec::new(),
            kept: HashMap::new(),
            evaluated: HashMap::new(),
            clear: HashMap::new(),
            address_slots: HashMap::new(),
            recipes: HashMap::new(),
            streams: Vec::new(),
            idle_streams: Vec::new(),
            scratch_top: 0,
            lane_slots: Vec::new(),
            stop: b.label([]),
        };
        needs = lowering.program();
    });
    b.attribute(function, Place::Function, &[Attribute::Flag("nounwind")]);
    for place in 1..=3 {
        b.attribute(function, Place::Parameter(place), &[Attribute::Flag("noalias")]);
    }
    b.attribute(
        function,
        Place::Parameter(3),
        &[Attribute::Number("align", 4), Attribute::Number("dereferenceable", 24)],
    );
    // This lets LLVM read a buffer's bounds once, before the loops.
    if let bytes @ 1.. = (kernel.parameters.len() * size_of::<Argument>()) as u64 {
        b.attribute(
            function,
            Place::Parameter(2),
            &[Attribute::Number("align", 8), Attribute::Number("dereferenceable", bytes)],
        );
    }
    let needs = needs.and_then(|needs| module.verify().map(|()| needs)).map_err(|error| error.at(&kernel.origin))?;
    Ok((module, needs))
}

impl<'k> Lowering<'k> {
    fn program(mut self) -> Result<Needs> {
        self.ops(&self.kernel.body.ops)?;
        self.b.ret(Some(self.b.i32(1)));
        self.b.enter(&self.stop);
        self.b.ret(Some(self.b.i32(0)));
        if self.needs.scratch_bytes > SCRATCH_LIMIT {
            let (needed, limit) = (self.needs.scratch_bytes >> 20, SCRATCH_LIMIT >> 20);
            let message = format!("a program's tiles take {needed} MiB, past the CPU's limit of {limit} MiB");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        self.needs.scratch_bytes += OVERREAD * size_of::<u64>();
        Ok(self.needs)
    }

    pub fn ops(&mut self, ops: &'k [Op]) -> Result<()> {
        ops.iter().try_for_each(|op| self.op(op).map_err(|error| error.at(&op.origin)))
    }

    fn op(&mut self, op: &'k Op) -> Result<()> {
        let b = self.b;
        match &op.kind {
            OpKind::Constant(bits) => {
                self.bind(op.results[0], b.constant(b.holding(self.kernel.element(op.results[0]), 1), *bits))
            }
            OpKind::Table(values) => {
                let (element, padded) =
                    (self.kernel.element(op.results[0]), values.iter().copied().chain([0; OVERREAD]));
                let base = b.global("table", 0, b.constant_array(element, padded), true);
                self.settle(op.results[0], Tile { base, offset: 0, element });
            }
            OpKind::Parameter(number) => {
                let element = self.kernel.element(op.results[0]);
                let bits = b.trunc(self.argument_word(*number, 0), element.as_integer());
                self.bind(op.results[0], b.bitcast(bits, b.holding(element, 1)));
            }
            OpKind::ProgramCount(axis) => self.bind(op.results[0], self.grid_word(*axis)),
            OpKind::ProgramId(axis) => self.bind(op.results[0], self.grid_word(3 + axis)),
            OpKind::Iota { .. } | OpKind::Apply { .. } | OpKind::Hint { .. } => self.defer(op)?,
            OpKind::View { .. } | OpKind::Reshape(_) | OpKind::Slice { .. } => self.defer(op)?,
            OpKind::Gather { source, .. } => {
                self.materialize(*source)?;
                self.defer(op)?;
            }
            OpKind::Load { access, .. } if !access.is_observable() => self.defer(op)?,
            OpKind::Load { access, .. } | OpKind::Store { access, .. } | OpKind::Atomic { access, .. } => {
                self.effect(op, access)?
            }
            OpKind::Map { operands, body } => self.map(op, operands, body)?,
            OpKind::Reduce { inputs, axis, combiner } => self.reduce(op, inputs, *axis, combiner)?,
            OpKind::Scan { inputs, axis, reverse, combiner } => self.scan(op, inputs, *axis, *reverse, combiner)?,
            OpKind::Dot(dot) => self.dot(op, dot)?,
            OpKind::Fold { inputs, start, trips, step } => self.fold(op, inputs, *start, *trips, step)?,
            // One thread runs the whole program, in order.
            OpKind::Barrier => self.flush_loads()?,
            // A false assumption could cost a bounds check.
            OpKind::Assume(_) => {}
            // Each access fetches ahead of itself.
            OpKind::Prefetch { .. } => {}
            OpKind::Fetch { .. } | OpKind::Fetched { .. } | OpKind::Pace(_) => {
                return Err(Error::internal("the CPU has no LDS to fetch into"));
            }
            OpKind::Assembly { .. } => {
                return Err(Error::unsupported(
                    "inline assembly is written for a GPU and cannot run on the CPU; \
                     write it with triton.language or libdevice functions",
                ));
            }
            OpKind::Assert { condition, message } => self.assert(op, *condition, message)?,
            OpKind::Print { pieces, mask } => self.print(op, pieces, *mask)?,
            OpKind::If { condition, then, otherwise } => self.branch(op, *condition, then, otherwise)?,
            OpKind::For { lower, upper, step, starts, body, .. } => {
                self.count(op, [*lower, *upper, *step], starts, body)?
            }
            OpKind::While { starts, before, after } => self.repeat(op, starts, before, after)?,
        }
        Ok(())
    }

    /// Field `word` of a `host::Argument`.
    pub fn argument_word(&self, number: usize, word: usize) -> Ssa<'k> {
        let place = number * size_of::<Argument>() / size_of::<u64>() + word;
        self.b.load(Element::I64, self.b.gep(Element::I64, self.entry.arguments, place))
    }

    /// The program counts, and then the ids.
    pub fn grid_word(&self, word: usize) -> Ssa<'k> {
        self.b.load(Element::I32, self.b.gep(Element::I32, self.entry.grid, word))
    }

    pub fn allocate(&mut self, element: Element, bits: usize) -> Tile<'k> {
        let tile = Tile { base: self.entry.scratch, offset: self.scratch_top, element };
        let bytes = (element.bytes() as usize) << bits.min(40);
        // A gap keeps large tiles that are swept together from falling in the same cache sets.
        self.scratch_top += bytes.next_multiple_of(64) + if bytes >= 2048 { 320 } else { 0 };
        self.needs.scratch_bytes = self.needs.scratch_bytes.max(self.scratch_top);
        tile
    }

    /// Stack slot `number`, of a few that all code shares. Each holds any vector.
    pub fn lane_slot(&mut self, number: usize) -> Ssa<'k> {
        while self.lane_slots.len() <= number {
            self.lane_slots.push(self.b.stack_slot(size_of::<u64>() << MOST_LANE_BITS));
        }
        self.lane_slots[number]
    }

    pub fn site(&mut self, origin: &Origin, kind: SiteKind) -> Ssa<'k> {
        self.needs.sites.push(Site::new(origin, kind));
        self.b.i64(self.needs.sites.len() as u64 - 1)
    }

    /// Calls the host with the frame and `operands`, and tells whether it returned other than 0.
    pub fn call_host(&self, function: &str, operands: &[Ssa<'k>]) -> Ssa<'k> {
        let status = self.b.call(Element::I32, function, &[&[self.entry.frame], operands].concat());
        self.b.icmp(IntPredicate::Ne, status, 0)
    }

    pub fn stop_unless(&self, condition: Ssa<'k>) {
        self.b.proceed_if(condition, Odds::Likely, &self.stop, &[]);
    }

    /// Unless `condition` holds, asks the host, and stops the program if it says so.
    pub fn require(&self, condition: Ssa<'k>, function: &str, operands: &[Ssa<'k>]) {
        let fine = self.b.label([]);
        self.b.proceed_if(self.b.xor(condition, 1), Odds::Unlikely, &fine, &[]);
        self.stop_unless(self.call_host(function, operands));
        self.b.join(&fine, &[]);
    }

    fn assert(&mut self, op: &Op, condition: Value, message: &str) -> Result<()> {
        let site = self.site(&op.origin, SiteKind::Assert(message.to_owned()));
        self.sweep(&[condition], MOST_LANE_BITS, |this, _, values| {
            this.require(this.b.all_lanes(values[0]), host::ASSERTION_FAILED, &[site]);
            Ok(())
        })
    }

    fn print(&mut self, op: &Op, pieces: &[PrintPiece], mask: Option<Value>) -> Result<()> {
        let pieces = pieces.iter().map(|piece| piece.map(|value| self.kernel.element(value))).collect();
        let site = self.site(&op.origin, SiteKind::Print(pieces));
        let (b, operands) = (self.b, op.kind.operands());
        let words = b.stack_slot(size_of::<u64>() * (operands.len() + 1));
        self.sweep(&operands, 0, |this, _, values| {
            let done = b.label([]);
            if mask.is_some() {
                b.proceed_if(values[values.len() - 1], Odds::Even, &done, &[]);
            }
            for (number, &value) in values.iter().enumerate() {
                b.store(b.zext(b.bits_of(value), Element::I64), b.gep(Element::I64, words, number));
            }
            this.call_host(host::PRINT, &[site, words]);
            b.join(&done, &[]);
            Ok(())
        })
    }
}
