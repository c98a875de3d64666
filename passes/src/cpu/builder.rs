//! What the CPU adds to the LLVM builder: unaligned accesses, masks and counted loops.

use crate::error::Result;
use crate::llvm::{Builder, Label, Metadata, Odds, Operand, Type};
use crate::scalar::{Element, IntPredicate};

pub(super) use crate::llvm::Value as Ssa;

/// A loop that has been begun and not yet ended.
pub(super) struct Loop<'k> {
    /// Missing if there is one trip.
    head: Option<Label<'k>>,
    trips: u64,
    pub counter: Ssa<'k>,
    pub carried: Vec<Ssa<'k>>,
}

impl<'k> Builder<'k> {
    /// The type that holds a tile's elements. The 16-bit floats travel as their bits.
    pub(super) fn holding(self, element: Element, lanes: u32) -> Type<'k> {
        self.ty(if element.bits() == 16 { Element::I16 } else { element }).with_lanes(lanes)
    }

    /// Steps over `count` elements.
    pub(super) fn advance(self, base: Ssa<'k>, count: impl Operand<'k>, element: Element) -> Ssa<'k> {
        self.gep(element.in_memory(), base, count)
    }

    pub(super) fn read(self, ty: Type<'k>, pointer: Ssa<'k>) -> Ssa<'k> {
        self.read_as(false, ty, pointer)
    }

    pub(super) fn read_as(self, is_volatile: bool, ty: Type<'k>, pointer: Ssa<'k>) -> Ssa<'k> {
        let stored = self.ty(ty.element().in_memory()).with_lanes(ty.lanes());
        let value = self.load(stored, pointer).aligned(1).volatile(is_volatile);
        if stored == ty { value } else { self.icmp(IntPredicate::Ne, value, 0) }
    }

    /// Gives the store.
    pub(super) fn write(self, value: Ssa<'k>, pointer: Ssa<'k>) -> Ssa<'k> {
        self.store(self.zext(value, value.element().in_memory()), pointer).aligned(1)
    }

    pub(super) fn stack_slot(self, bytes: usize) -> Ssa<'k> {
        self.in_prologue(|| self.alloca(self.ty(Element::I8).array(bytes)).aligned(32))
    }

    /// A mask's lanes as the low bits of an `i64`.
    pub(super) fn mask_bits(self, mask: Ssa<'k>, lanes: u32) -> Ssa<'k> {
        self.zext(self.bitcast(self.splat(mask, lanes), self.integer(lanes)), Element::I64)
    }

    pub(super) fn all_lanes(self, mask: Ssa<'k>) -> Ssa<'k> {
        match mask.lanes() {
            1 => mask,
            lanes => self.icmp(IntPredicate::Eq, self.mask_bits(mask, lanes), (1_u64 << lanes) - 1),
        }
    }

    /// Halves a vector of signed integers down to `lanes`, keeping the larger of each two.
    pub(super) fn largest_lanes(self, mut vector: Ssa<'k>, lanes: u32) -> Ssa<'k> {
        while vector.lanes() > lanes {
            let half = vector.lanes() / 2;
            let halves = [0, half].map(|start| self.shuffle(vector, &(start..start + half).collect::<Vec<_>>()));
            vector = self.math("smax", &halves);
        }
        vector
    }

    pub(super) fn conjunction(self, conditions: &[Ssa<'k>]) -> Ssa<'k> {
        let open = conditions.iter().copied().filter(|condition| condition.known() != Some(1));
        open.reduce(|a, b| self.and(a, b)).unwrap_or_else(|| self.flag(true))
    }

    /// The same integer scalar, which LLVM must take as made here.
    pub(super) fn made_here(self, value: Ssa<'k>) -> Ssa<'k> {
        self.assembly(value.ty(), "", "=r,0", true, &[value])
    }

    /// Keeps LLVM from unrolling or vectorizing the loop that `branch` closes.
    pub(super) fn keep_as_written(self, branch: Ssa<'k>) {
        use Metadata::{Node, Text, Value};
        let is_vectorized = [Text("llvm.loop.isvectorized"), Value(self.i32(1))];
        let [no_other, no_unrolling] =
            ["llvm.loop.disable_nonforced", "llvm.loop.unroll.disable"].map(|name| [Text(name)]);
        self.annotate(branch, "llvm.loop", &[Node(&no_other), Node(&is_vectorized), Node(&no_unrolling)]);
    }

    /// A loop from `first` up to `end`, which may take no trip. Gives the values that `body` carries.
    pub(super) fn count(
        self,
        first: Ssa<'k>,
        end: Ssa<'k>,
        starts: &[Ssa<'k>],
        body: impl FnOnce(Ssa<'k>, &[Ssa<'k>]) -> Result<Vec<Ssa<'k>>>,
    ) -> Result<Vec<Ssa<'k>>> {
        let types = || starts.iter().map(|start| start.ty());
        let (head, exit) = (self.label([first.ty()].into_iter().chain(types())), self.label(types()));
        self.proceed_if(self.icmp(IntPredicate::Ult, first, end), Odds::Even, &exit, starts);
        let values = self.join(&head, &[&[first], starts].concat());
        let (carried, next) = (body(values[0], &values[1..])?, self.add(values[0], 1));
        let more = self.icmp(IntPredicate::Ult, next, end);
        self.keep_as_written(self.branch(more, (&head, &[&[next], &*carried].concat()), (&exit, &carried)));
        self.enter(&exit);
        Ok(exit.arguments.to_vec())
    }

    /// Begins a loop of at least one trip, so its values are still visible after it.
    pub(super) fn begin_loop(self, trips: u64, starts: &[Ssa<'k>]) -> Loop<'k> {
        let mut values = [&[self.i64(0)], starts].concat();
        let head = (trips > 1).then(|| self.label(values.iter().map(|start| start.ty())));
        if let Some(head) = &head {
            values = self.join(head, &values);
        }
        Loop { head, trips, counter: values.remove(0), carried: values }
    }

    pub(super) fn end_loop(self, open: Loop<'k>, carried: &[Ssa<'k>]) {
        let Some(head) = open.head else { return };
        let (next, exit) = (self.add(open.counter, 1), self.label([]));
        let more = self.icmp(IntPredicate::Ne, next, open.trips);
        self.keep_as_written(self.branch(more, (&head, &[&[next], carried].concat()), (&exit, &[])));
        self.enter(&exit);
    }
}
