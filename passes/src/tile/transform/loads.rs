//! Loads a tile once where the kernel loads it twice, and starts loads early. Both keep the order of rule 7.

use super::Goal;
use crate::tile::{Access, Block, Effect, Eviction, Kernel, Op, OpKind, Type, Value};
use std::collections::HashMap;

/// A kernel that has more tiles than this in hand is not searched for more.
const MAX_KEPT: usize = 64;

/// Whether a store and a load must keep their order, should they meet in memory.
pub(super) fn are_ordered(kernel: &Kernel, store: &Access, load: &Access) -> bool {
    let extents = |access: &Access| kernel.shape(access.offset).iter().filter(|&&extent| extent > 1);
    store.buffer.zip(load.buffer).is_none_or(|(stored, loaded)| stored == loaded) || extents(store).eq(extents(load))
}

/// Whether no load may be moved across it.
pub(super) fn stops_loads(kind: &OpKind) -> bool {
    match kind {
        OpKind::Store { access, .. } => access.is_observable(),
        OpKind::Prefetch { .. } | OpKind::Assume(_) => false,
        kind => kind.effect() == Effect::Acts,
    }
}

/// What a thread holds of a tile. The smallest takes a register.
pub(super) fn bytes_per_thread(kernel: &Kernel, tile: Value, threads: u32) -> u64 {
    (kernel.type_of(tile).bytes() / u64::from(threads)).max(4)
}

/// A row that two passes read stays in registers between them.
pub fn reuse_loads(kernel: &mut Kernel, goal: &Goal) {
    let (threads, room) = (goal.played_threads, goal.tuning.kept_bytes);
    let mut reuse = Reuse { kernel, threads, room, earlier: HashMap::new(), evictions: HashMap::new() };
    reuse.block(&kernel.body, &mut Vec::new());
    let Reuse { earlier, evictions, .. } = reuse;
    let replace = |value: Value| *earlier.get(&value).unwrap_or(&value);
    kernel.body.walk_mut(&mut |op| {
        op.kind.replace_operands(replace);
        let yields = op.kind.blocks_mut().into_iter().flat_map(|block| &mut block.yields);
        yields.for_each(|value| *value = replace(*value));
        if let OpKind::Load { access, .. } = &mut op.kind {
            access.eviction = *evictions.get(&op.results[0]).unwrap_or(&access.eviction);
        }
    });
    if !earlier.is_empty() {
        super::prune(kernel);
    }
}

/// A tile that memory still holds as it was loaded.
#[derive(Clone)]
struct Kept {
    value: Value,
    key: (Access, Option<Value>, Type),
    /// Whether a store has followed that only a barrier would order.
    may_be_stale: bool,
}

struct Reuse<'a> {
    kernel: &'a Kernel,
    threads: u32,
    /// The bytes that each thread may yet keep.
    room: u64,
    earlier: HashMap<Value, Value>,
    /// A load that stands for later ones leaves the cache as the last of them would.
    evictions: HashMap<Value, Eviction>,
}

impl Reuse<'_> {
    fn block(&mut self, block: &Block, kept: &mut Vec<Kept>) {
        for op in &block.ops {
            match &op.kind {
                OpKind::Load { access, other } if !access.is_observable() => self.load(op, access, *other, kept),
                OpKind::If { then, otherwise, .. } => {
                    [then, otherwise].into_iter().for_each(|arm| self.block(arm, &mut kept.clone()));
                    self.forget(op, kept);
                }
                kind => {
                    // A trip's barrier also follows the stores of the trip before.
                    (0..1 + usize::from(kind.is_loop())).for_each(|_| self.forget(op, kept));
                    let bodies = kind.blocks().into_iter().filter(|_| kind.is_loop());
                    bodies.for_each(|body| self.block(body, &mut kept.clone()));
                }
            }
        }
    }

    fn load(&mut self, op: &Op, access: &Access, other: Option<Value>, kept: &mut Vec<Kept>) {
        let (value, plain) = (op.results[0], Access { eviction: Eviction::Normal, ..access.clone() });
        let key = (plain, other, self.kernel.type_of(value).clone());
        let Some(first) = kept.iter().find(|tile| tile.key == key).map(|tile| tile.value) else {
            return kept.extend((kept.len() < MAX_KEPT).then_some(Kept { value, key, may_be_stale: false }));
        };
        let is_new = !self.evictions.contains_key(&first);
        let bytes = if is_new { bytes_per_thread(self.kernel, value, self.threads) } else { 0 };
        if let Some(room) = self.room.checked_sub(bytes) {
            self.room = room;
            self.earlier.insert(value, first);
            self.evictions.insert(first, access.eviction);
        }
    }

    fn forget(&self, op: &Op, kept: &mut Vec<Kept>) {
        op.walk(&mut |op| match &op.kind {
            OpKind::Barrier => kept.retain(|tile| !tile.may_be_stale),
            OpKind::Assert { .. } | OpKind::Print { .. } => {}
            kind if stops_loads(kind) => kept.clear(),
            OpKind::Store { access, .. } => {
                kept.retain(|tile| !are_ordered(self.kernel, access, &tile.key.0));
                kept.iter_mut().for_each(|tile| tile.may_be_stale = true);
            }
            _ => {}
        });
    }
}

/// No load passes a barrier later on, so one that follows a reduction would start only after it.
pub fn start_loads_early(kernel: &mut Kernel, goal: &Goal) {
    fn visit(kernel: &Kernel, block: &mut Block, hoisting: Hoisting) {
        for op in block.ops.iter_mut().filter(|op| op.kind.is_control_flow()) {
            op.kind.blocks_mut().into_iter().for_each(|inner| visit(kernel, inner, hoisting));
        }
        block.ops = hoisting.loads_first(kernel, std::mem::take(&mut block.ops));
    }
    let most_bytes = goal.tuning.early_bytes.min(goal.tuning.early_program_bytes / u64::from(goal.threads));
    let hoisting = Hoisting { threads: goal.played_threads, most_bytes, passes_stores: false };
    kernel.edit(|kernel, body| visit(kernel, body, hoisting));
}

#[derive(Clone, Copy)]
pub(super) struct Hoisting {
    pub threads: u32,
    /// The most that a thread is to have in flight.
    pub most_bytes: u64,
    /// Set where no store can change what a later load reads.
    pub passes_stores: bool,
}

/// Ops that loads may be moved across. Those that go first have left `later`.
#[derive(Default)]
struct Stretch {
    first: Vec<Op>,
    later: Vec<Option<Op>>,
    places: HashMap<Value, usize>,
    stores: Vec<Access>,
    bytes: u64,
}

impl Hoisting {
    /// Puts loads, with the arithmetic of their addresses, ahead of the other ops.
    pub fn loads_first(self, kernel: &Kernel, ops: Vec<Op>) -> Vec<Op> {
        let (mut done, mut stretch) = (Vec::new(), Stretch::default());
        for op in ops {
            let mut ends = false;
            op.walk(&mut |inner| {
                ends |= stops_loads(&inner.kind) || inner.kind.is_loop();
                if let OpKind::Store { access, .. } = &inner.kind {
                    stretch.stores.extend((!self.passes_stores).then(|| access.clone()));
                }
            });
            if self.goes_first(kernel, &op, &mut stretch) {
                stretch.first.push(op);
                continue;
            }
            stretch.places.extend(op.results.iter().map(|&result| (result, stretch.later.len())));
            stretch.later.push(Some(op));
            if ends || stretch.stores.len() > MAX_KEPT {
                done.extend(std::mem::take(&mut stretch).ops());
            }
        }
        done.extend(stretch.ops());
        done
    }

    fn goes_first(self, kernel: &Kernel, op: &Op, stretch: &mut Stretch) -> bool {
        let (OpKind::Load { access, .. }, Effect::Reads) = (&op.kind, op.kind.effect()) else { return false };
        let bytes = stretch.bytes + bytes_per_thread(kernel, op.results[0], self.threads);
        let may_move =
            bytes <= self.most_bytes && !stretch.stores.iter().any(|store| are_ordered(kernel, store, access));
        stretch.bytes = bytes;
        may_move && stretch.bring_forward(op.kind.operands())
    }
}

impl Stretch {
    fn ops(self) -> impl Iterator<Item = Op> {
        self.first.into_iter().chain(self.later.into_iter().flatten())
    }

    /// Moves what `values` are computed from, if that is all arithmetic.
    fn bring_forward(&mut self, mut values: Vec<Value>) -> bool {
        let mut needed = std::collections::BTreeSet::new();
        while let Some(value) = values.pop() {
            let Some(&place) = self.places.get(&value) else { continue };
            match &self.later[place] {
                Some(op) if !op.kind.is_arithmetic() => return false,
                Some(op) if needed.insert(place) => values.extend(op.kind.operands()),
                _ => {}
            }
        }
        self.first.extend(needed.into_iter().filter_map(|place| self.later[place].take()));
        true
    }
}
