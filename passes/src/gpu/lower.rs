//! Lowers the tile IR to the lane IR. A tile becomes the registers that one thread holds of it.

mod control;
mod division;
mod elements;
mod exchange;
mod fold;
mod kept;
mod memory;
mod moves;
mod product;
mod reduce;
mod report;
mod scan;
mod shared;

use super::cost::Traffic;
use super::lane::{Builder, Kind, Program, Pure, Reg};
use super::plan::layout::{Layout, Slot, Workgroup};
use super::plan::{Plan, Settings};
use crate::error::{Error, Result};
use crate::target::Chip;
use crate::tile::analysis::{Accesses, Sources};
use crate::tile::bits::{axis_bits, extract, other_bits, pick, place, subsets};
use crate::tile::{Block, Element, Kernel, Op, OpKind, ScalarOp, Value};
use std::collections::HashMap;

/// What one thread holds of a tile, in the order of `Layout::indices`.
type Tile = Vec<Reg>;

pub fn lower(kernel: &Kernel, chip: &Chip, settings: Settings) -> Result<Program> {
    let Settings { workgroup, deterministic, .. } = settings;
    let sources = &Sources::new(kernel);
    let accesses = &Accesses::new(sources);
    let mut lowering = Lowering {
        kernel,
        sources,
        accesses,
        plan: Plan::new(accesses, chip, settings),
        chip,
        workgroup,
        deterministic,
        b: Builder::new(workgroup),
        held: vec![Tile::new(); kernel.types.len()],
        scopes: vec![Scope::default()],
        lds_cursor: 0,
        kept: Vec::new(),
        flights: Vec::new(),
        rolling: None,
        loop_depth: 0,
        per_element: false,
    };
    lowering.block(&kernel.body)?;
    let traffic = Traffic::new(&lowering.plan, accesses, workgroup, chip.tuning);
    Ok(Program { traffic, ..lowering.b.finish() })
}

fn hides_an_access(op: &Op) -> bool {
    let mut found = false;
    if matches!(op.kind, OpKind::Map { .. } | OpKind::Reduce { .. } | OpKind::Scan { .. }) {
        op.kind.blocks().iter().for_each(|block| block.walk(&mut |inner| found |= inner.kind.access().is_some()));
    }
    found
}

/// What has been computed in one region, for the regions inside it to reuse.
#[derive(Default)]
struct Scope {
    elements: HashMap<(Value, Layout, u32), Reg>,
    moved: HashMap<(Value, Layout), Tile>,
}

struct Lowering<'a> {
    kernel: &'a Kernel,
    sources: &'a Sources<'a>,
    accesses: &'a Accesses<'a>,
    plan: Plan<'a>,
    chip: &'a Chip,
    workgroup: Workgroup,
    deterministic: bool,
    b: Builder,
    /// Each held value, in its home layout.
    held: Vec<Tile>,
    scopes: Vec<Scope>,
    lds_cursor: u32,
    kept: Vec<kept::Kept>,
    flights: Vec<product::Flight>,
    /// The result of a product that stays in flight from trip to trip.
    rolling: Option<Value>,
    loop_depth: u32,
    /// Set inside a combiner or a map, where a scalar belongs to one thread and not to the program.
    per_element: bool,
}

impl<'a> Lowering<'a> {
    fn hold(&mut self, values: &[Value], tiles: Vec<Tile>) {
        for (value, tile) in values.iter().zip(tiles) {
            self.held[value.0 as usize] = tile;
        }
    }

    fn block(&mut self, block: &Block) -> Result<()> {
        let (outer, first_kept) = (self.b.origin.clone(), self.kept.len());
        if !block.arguments.is_empty() {
            self.keep_factors(&block.ops)?;
        }
        for (place, op) in block.ops.iter().enumerate() {
            if let OpKind::Apply { op: ScalarOp::Call(name), .. } = &op.kind {
                self.note_call(name, op);
            }
            if !op.results.first().is_some_and(|&result| self.plan.derived.is_derived(result)) {
                self.b.origin = Some(op.origin.clone().into());
                if !Self::flies_past(op) {
                    self.land_all();
                }
                if op.kind.is_loop() {
                    self.keep_factors(std::slice::from_ref(op))?;
                }
                // An access in a combiner or a map has no layout to reason about, so barriers stand on both sides.
                let fenced = hides_an_access(op);
                if fenced {
                    self.barrier();
                }
                let tiles = self.op(op).map_err(|error| error.at(&op.origin))?;
                if fenced {
                    self.barrier();
                }
                self.hold(&op.results, tiles);
                if matches!(op.kind, OpKind::Dot(_)) || op.kind.is_loop() {
                    self.free_factors(first_kept, &block.ops[place + 1..]);
                }
            }
        }
        self.land_all();
        self.kept.truncate(first_kept);
        self.b.origin = outer;
        Ok(())
    }

    fn note_call(&mut self, name: &str, op: &Op) {
        if self.b.program.calls.iter().all(|(known, _)| known != name) {
            self.b.program.calls.push((name.to_owned(), op.origin.clone()));
        }
    }

    /// Gives the op's results, each in its home layout.
    fn op(&mut self, op: &Op) -> Result<Vec<Tile>> {
        let home = op.results.first().map_or(Layout::in_registers(0), |&result| self.plan.home(result));
        let mut leaf = |pure| vec![self.b.pure(pure, &[], self.kernel.element(op.results[0]))];
        let tile = match &op.kind {
            OpKind::Parameter(index) if self.kernel.parameters[*index].is_buffer => leaf(Pure::Address(*index)),
            OpKind::Parameter(index) => leaf(Pure::Parameter(*index)),
            OpKind::ProgramId(axis) => leaf(Pure::ProgramId(*axis)),
            OpKind::ProgramCount(axis) => leaf(Pure::ProgramCount(*axis)),
            OpKind::Apply { op: scalar, operands } => {
                let operands = operands
                    .iter()
                    .map(|&operand| self.distinct(operand, op.results[0]))
                    .collect::<Result<Vec<_>>>()?;
                let distinct = self.apply_for(op.results[0], scalar, &operands);
                self.with_repeats(&distinct, op.results[0])
            }
            OpKind::Map { operands, body } => {
                let operands = self.tiles(operands, home)?;
                return self.for_each_element(body, &operands, self.plan.of_op(op).registers());
            }
            OpKind::Assembly { assembly, operands } => return self.inline_assembly(op, assembly, operands),
            OpKind::Gather { source, indices } => self.gather(*source, indices, home)?,
            OpKind::Dot(dot) => match self.plan.product(op).cloned() {
                Some(product) => self.product(dot, &product, op.results[0])?,
                None => {
                    self.land_all();
                    self.dot(dot, home)?
                }
            },
            OpKind::Fetch { access, ring, slot } => {
                return self.fetch_tile(op, access, *ring, *slot).map(|()| Vec::new());
            }
            &OpKind::Fetched { ring, slot } => self.read_fetched(op.results[0], ring, slot, home)?,
            OpKind::Pace(pace) => {
                self.pace(*pace);
                return Ok(Vec::new());
            }
            OpKind::Fold { inputs, start, trips, step } => {
                let step = |this: &mut Self, arguments: &[Tile]| {
                    Ok(this.for_each_element(step, arguments, home.registers())?.concat())
                };
                self.fold(inputs, *start, *trips, home, step)?
            }
            OpKind::Reduce { axis, combiner, .. } => return self.reduce(op, *axis, combiner),
            OpKind::Scan { axis, reverse, combiner, .. } => return self.scan(op, *axis, *reverse, combiner),
            &OpKind::Slice { source, axis, index } if !self.plan.derived.is_free(source) => {
                self.slice(op, source, axis, index)?
            }
            OpKind::Prefetch { access, .. } => return self.prefetch(op, access).map(|()| Vec::new()),
            OpKind::Load { access, other } => self.load(op, access, *other)?,
            OpKind::Store { access, value } => return self.store(op, access, *value).map(|()| Vec::new()),
            OpKind::Atomic { access, update, value, ordering, scope } => {
                self.atomic(op, access, *value, (*update, *ordering, *scope))?
            }
            OpKind::Barrier => {
                self.barrier();
                return Ok(Vec::new());
            }
            OpKind::Assert { condition, message } => return self.assert(op, *condition, message).map(|()| Vec::new()),
            OpKind::Print { pieces, mask } => return self.print(op, pieces, *mask).map(|()| Vec::new()),
            OpKind::Assume(_) => return Ok(Vec::new()),
            OpKind::If { condition, then, otherwise } => {
                return self.branch(&op.results, *condition, [then, otherwise]);
            }
            OpKind::For { lower, upper, step, starts, body, .. } => {
                return self.counted_loop(op, [*lower, *upper, *step], starts, body);
            }
            OpKind::While { starts, before, after } => return self.while_loop(&op.results, starts, before, after),
            OpKind::Constant(_)
            | OpKind::Table(_)
            | OpKind::Iota { .. }
            | OpKind::View { .. }
            | OpKind::Reshape(_)
            | OpKind::Hint { .. }
            | OpKind::Slice { .. } => {
                home.indices().map(|index| self.derive(op.results[0], home, index)).collect::<Result<_>>()?
            }
        };
        Ok(vec![tile])
    }

    fn barrier(&mut self) {
        if !self.per_element {
            self.b.emit(Kind::Barrier { orders_global: true }, [], &[]);
        }
    }

    fn scalar(&mut self, value: Value) -> Result<Reg> {
        self.element(value, Layout::in_registers(0), 0)
    }

    /// This may move data between threads, so no caller is under a condition that differs between them.
    fn tile(&mut self, value: Value, layout: Layout) -> Result<Tile> {
        layout.indices().map(|index| self.element(value, layout, index)).collect()
    }

    /// The register bits of a held value's home along which it may change.
    fn varying_registers(&self, value: Value) -> u32 {
        self.plan.home(value).register_mask() & self.accesses.facts.of(value).varying()
    }

    /// The registers of `value` in the home of `like`, less those in which `like` is known to repeat itself.
    fn distinct(&mut self, value: Value, like: Value) -> Result<Tile> {
        let home = self.plan.home(like);
        subsets(self.varying_registers(like)).map(|index| self.element(value, home, index)).collect()
    }

    fn with_repeats(&self, distinct: &[Reg], value: Value) -> Tile {
        let varying = self.varying_registers(value);
        self.plan.home(value).indices().map(|index| distinct[extract(index, varying) as usize]).collect()
    }

    fn tiles(&mut self, values: &[Value], layout: Layout) -> Result<Vec<Tile>> {
        values.iter().map(|&value| self.tile(value, layout)).collect()
    }

    /// The element at `index`, which has only register bits set, of `value` in `layout`.
    fn element(&mut self, value: Value, layout: Layout, index: u32) -> Result<Reg> {
        let is_scalar = self.kernel.bits(value) == 0;
        let (layout, index) = if is_scalar { (Layout::in_registers(0), 0) } else { (layout, index) };
        if let Some(&OpKind::Fetched { ring, slot }) = self.sources.op(value) {
            return self.moved_once(value, layout, index, |this| this.read_fetched(value, ring, slot, layout));
        } else if self.plan.derived.is_derived(value) {
            let index = index & self.accesses.facts.of(value).varying();
            let key = (value, layout, index);
            if let Some(&reg) = self.scopes.iter().rev().find_map(|scope| scope.elements.get(&key)) {
                return Ok(reg);
            }
            let reg = self.derive(value, layout, index)?;
            self.scopes.last_mut().map(|scope| scope.elements.insert(key, reg));
            return Ok(reg);
        }
        self.land(value);
        let (home, held) = (if is_scalar { layout } else { self.plan.home(value) }, &self.held[value.0 as usize]);
        if held.is_empty() {
            return Err(Error::internal("a value is used before it is computed"));
        } else if home == layout {
            return Ok(held[layout.register_of(index)]);
        }
        self.moved_once(value, layout, index, |this| {
            Ok(this.relayout(this.held[value.0 as usize].clone(), home, layout))
        })
    }

    /// As `element`, where `bring` gives the whole tile in that layout.
    fn moved_once(
        &mut self,
        value: Value,
        layout: Layout,
        index: u32,
        bring: impl FnOnce(&mut Self) -> Result<Tile>,
    ) -> Result<Reg> {
        let register = layout.register_of(index);
        if let Some(tile) = self.scopes.iter().rev().find_map(|scope| scope.moved.get(&(value, layout))) {
            return Ok(tile[register]);
        }
        let tile = bring(self)?;
        let reg = tile[register];
        self.scopes.last_mut().map(|scope| scope.moved.insert((value, layout), tile));
        Ok(reg)
    }

    /// Computes one element of a value that its op defines element by element.
    fn derive(&mut self, value: Value, layout: Layout, index: u32) -> Result<Reg> {
        let element = self.kernel.element(value);
        if let Some((source, bits)) = self.sources.viewed(value) {
            return self.element(source, layout.pick(&bits), pick(index, &bits));
        }
        Ok(match self.sources.op(value) {
            Some(OpKind::Constant(bits)) => self.b.constant(element, *bits),
            Some(OpKind::Iota { axis }) => {
                let bits: Vec<_> = axis_bits(self.kernel.shape(value), *axis).collect();
                self.position(layout.pick(&bits), pick(index, &bits), element)
            }
            Some(OpKind::Table(values)) if layout.thread_mask() == 0 => {
                self.b.constant(element, values[index as usize])
            }
            Some(OpKind::Table(values)) => {
                let tables = &mut self.b.program.tables;
                let number =
                    tables.iter().position(|table| table.0 == element && table.1 == *values).unwrap_or(tables.len());
                if number == tables.len() {
                    tables.push((element, values.clone()));
                }
                let position = self.position(layout, index, Element::I32);
                self.b.pure(Pure::Table(number), &[position], element)
            }
            Some(OpKind::Slice { source, axis, index: fixed }) => {
                let shape = self.kernel.shape(*source);
                let (kept, dropped) = (other_bits(shape, *axis), axis_bits(shape, *axis));
                let whole = Layout::in_registers(kept.len() + dropped.len());
                let widened =
                    layout.thread_slots().fold(whole, |whole, (bit, held)| whole.with(kept[bit], Slot::Thread(held)));
                self.element(*source, widened, place(index, &kept) | fixed << dropped.start)?
            }
            Some(OpKind::Apply { op, operands }) => {
                let operands: Result<Vec<_>> =
                    operands.iter().map(|&operand| Ok(vec![self.element(operand, layout, index)?])).collect();
                self.apply_for(value, op, &operands?)[0]
            }
            _ => return Err(Error::internal("an op that cannot be computed element by element")),
        })
    }

    /// The whole index of the element that this thread holds at `index`.
    fn position(&mut self, layout: Layout, index: u32, element: Element) -> Reg {
        let base = self.b.wave_sum(layout.thread_slots().map(|(bit, held)| (held, 1 << bit)).collect(), element);
        self.b.index(base, index)
    }

    /// Whether this thread is the one, among those that hold copies, to act on them.
    fn owns(&mut self, layout: Layout) -> Reg {
        self.b.thread_matches(self.copies(layout), 0)
    }

    /// The thread bits across which `layout` holds copies.
    fn copies(&self, layout: Layout) -> u32 {
        if self.per_element { 0 } else { self.workgroup.threads() & !layout.thread_mask() }
    }
}
