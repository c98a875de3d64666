//! What one wave does: how many instructions it issues, and how long its chain of latencies is.

use crate::gpu::lane::barriers::Touch;
use crate::gpu::lane::{Inst, Kind, Move, Program, Pure, Reg};
use crate::target::Machine;
use crate::tile::{Accuracy, Binary, Cast, Element, Eviction, Math, ScalarOp};

/// The cycles from an ALU instruction to one that takes its result.
const ALU_CYCLES: f64 = 5.0;
/// What is left of a load's latency once its line is in the L2.
const PREFETCHED_SHARE: f64 = 0.3;

#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub instructions: f64,
    /// The words that each lane moves through LDS or the crossbar.
    pub words_moved: f64,
    pub barriers: f64,
    /// The cycles that it takes if it never waits for its turn to issue.
    pub latency: f64,
}

impl Work {
    pub fn new(program: &Program, machine: &Machine) -> Self {
        let (ready, depths) = (vec![0.0; program.regs.len()], vec![0; program.regs.len()]);
        let mut wave =
            Wave { program, machine, ready, depths, times: vec![1.0], prefetched: Vec::new(), work: Self::default() };
        let latency = wave.run(&program.body, 0.0);
        Self { latency, ..wave.work }
    }
}

/// Barriers are placed later, and each read of LDS will have one before it.
pub fn is_barrier(kind: &Kind) -> bool {
    match kind {
        Kind::Touch(touch) => matches!(**touch, Touch::Shared { writes: false, .. }),
        kind => matches!(kind, Kind::Barrier { .. }),
    }
}

struct Wave<'a> {
    program: &'a Program,
    machine: &'a Machine,
    /// By register: when it has its value, and how many loops change it.
    ready: Vec<f64>,
    depths: Vec<usize>,
    /// How often the code runs at each depth of loops.
    times: Vec<f64>,
    /// The buffers that a first pass prefetches. Other prefetches serve only small grids.
    prefetched: Vec<Option<usize>>,
    work: Work,
}

impl Wave<'_> {
    fn latest(&self, regs: &[Reg], floor: f64) -> f64 {
        regs.iter().map(|reg| self.ready[reg.0 as usize]).fold(floor, f64::max)
    }

    fn define(&mut self, regs: &[Reg], time: f64, depth: usize) {
        regs.iter().for_each(|reg| (self.ready[reg.0 as usize], self.depths[reg.0 as usize]) = (time, depth));
    }

    /// Gives the time of the last instruction that later ones cannot pass. None starts before `floor`.
    fn run(&mut self, body: &[Inst], mut floor: f64) -> f64 {
        for inst in body {
            let (start, mut depth) = (self.latest(&inst.operands, floor), self.times.len() - 1);
            let bytes = |regs: &[Reg]| regs.iter().map(|&reg| self.program.element(reg).bytes()).sum::<u32>();
            let words = |regs: &[Reg]| f64::from(bytes(regs).div_ceil(4));
            let (instructions, words_moved, cycles) = match &inst.kind {
                Kind::Pure(pure) => {
                    // What no trip changes is computed before the loop.
                    depth = inst.operands.iter().map(|reg| self.depths[reg.0 as usize]).max().unwrap_or(0);
                    let count = self.instructions(pure, inst);
                    (count, 0.0, count.min(6.0) * ALU_CYCLES)
                }
                Kind::Move(Move::Dpp(_) | Move::OtherRow(_) | Move::Lane(_)) if self.machine.moves_in_alu => {
                    (words(&inst.results), 0.0, ALU_CYCLES)
                }
                Kind::Move(_) | Kind::SharedLoad => (1.0, words(&inst.results), self.machine.lds_cycles.into()),
                Kind::MatrixLoad { .. } => (1.0, words(&inst.results), self.machine.lds_cycles.into()),
                Kind::Matrix { .. } | Kind::Async(_) | Kind::Assembly(_) => {
                    (1.0 + words(&inst.results), 0.0, ALU_CYCLES)
                }
                Kind::SharedStore => (1.0, words(&inst.operands[1..]), 0.0),
                Kind::Prefetch(global) if global.eviction == Eviction::Last => {
                    self.prefetched.push(global.buffer);
                    (2.0, 0.0, 0.0)
                }
                Kind::Load(global) if global.eviction == Eviction::Last && self.prefetched.contains(&global.buffer) => {
                    (2.0, 0.0, f64::from(self.machine.load_cycles) * PREFETCHED_SHARE)
                }
                Kind::Load(_) | Kind::Atomic { .. } | Kind::Fence(..) => (2.0, 0.0, self.machine.load_cycles.into()),
                kind if is_barrier(kind) => {
                    self.work.barriers += self.times[depth];
                    floor += f64::from(self.machine.lds_cycles);
                    (1.0, 0.0, 0.0)
                }
                Kind::If(arms) => {
                    let ends = arms.each_ref().map(|arm| {
                        let end = self.run(&arm.body, start);
                        (end, self.latest(&arm.yields, end))
                    });
                    floor = ends[0].0.max(ends[1].0);
                    (1.0, 0.0, ends[0].1.max(ends[1].1) - start)
                }
                Kind::Loop(region) => {
                    let known = region.arguments.first().and_then(|counter| self.program.likely_trips.get(counter));
                    let trips = known.map_or(2.0, |&trips| trips as f64);
                    self.define(&region.arguments, start, depth + 1);
                    self.times.push(self.times[depth] * trips);
                    let end = self.run(&region.body, start);
                    self.times.pop();
                    floor = start + trips * (self.latest(&region.yields, end) - start);
                    (trips, 0.0, floor - start)
                }
                Kind::Touch(_) | Kind::Barrier { .. } => (0.0, 0.0, 0.0),
                Kind::Store(_) | Kind::Prefetch(_) | Kind::ArrayLoad(_) | Kind::ArrayStore(_) => (2.0, 0.0, 0.0),
                Kind::Print(_) | Kind::Fail(_) => (0.0, 0.0, 0.0),
            };
            if matches!(inst.kind, Kind::Store(_) | Kind::SharedStore | Kind::Atomic { .. }) {
                floor = start;
            }
            self.work.instructions += instructions * self.times[depth];
            self.work.words_moved += words_moved * self.times[depth];
            self.define(&inst.results, start + cycles, depth);
        }
        floor
    }

    /// About how many a scalar op comes to, where a slow one counts for several.
    fn instructions(&self, pure: &Pure, inst: &Inst) -> f64 {
        let Pure::Scalar(op) = pure else { return if matches!(pure, Pure::Agreed(_)) { 0.0 } else { 1.0 } };
        let is_constant = inst.operands.last().is_some_and(|&reg| self.program.constant(reg).is_some());
        let count = match op {
            ScalarOp::Cast(Cast::Bitcast | Cast::TruncI) | ScalarOp::NegF | ScalarOp::Math(Math::AbsF, _) => 0.0,
            ScalarOp::Binary(binary, _) if binary.is_integer_division() => {
                if is_constant {
                    3.0
                } else {
                    20.0
                }
            }
            ScalarOp::Binary(Binary::DivF, Accuracy::Triton) => 7.0,
            ScalarOp::Binary(Binary::DivF | Binary::RemF, _) => 12.0,
            // Most are fused with a sum.
            ScalarOp::Binary(Binary::MulF, _) => 0.5,
            ScalarOp::Math(Math::Fma | Math::CopySign | Math::AbsI | Math::Ctlz | Math::CtPop, _) => 1.0,
            ScalarOp::Math(Math::Exp2 | Math::Sqrt | Math::Rsqrt, _) => 4.0,
            ScalarOp::Math(Math::Exp, _) => 9.0,
            ScalarOp::Math(..) | ScalarOp::Call(_) => 25.0,
            _ => 1.0,
        };
        let is_wide = |reg: &Reg| matches!(self.program.element(*reg), Element::I64 | Element::F64);
        if inst.operands.iter().any(is_wide) { 2.0 * count } else { count }
    }
}
