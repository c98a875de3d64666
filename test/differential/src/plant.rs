//! Faults put in on purpose, to show that the generated kernels would reveal them.

use red_passes::target::Target;
use red_passes::tile::{Accuracy, Binary, Block, Kernel, Op, OpKind, ScalarOp, Type};

/// `s_barrier` on gfx9 and on gfx11, and `s_nop` on both.
const BARRIERS: [u32; 2] = [0xbf8a_0000, 0xbfbd_0000];
const NOP: u32 = 0xbf80_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Fault {
    /// The chip is described with the other wave size.
    WaveSize,
    /// Float sums start from +0.0, where -0.0 is right.
    Identity,
    /// Scans give their combiner its operands the wrong way round.
    ScanOperands,
    /// The code's last barrier is dropped.
    Barrier,
}

impl Fault {
    pub fn plant_in_kernel(self, kernel: &mut Kernel) {
        let mut body = std::mem::take(&mut kernel.body);
        self.plant_in_block(kernel, &mut body);
        kernel.body = body;
    }

    fn plant_in_block(self, kernel: &mut Kernel, block: &mut Block) {
        for op in &mut block.ops {
            match (self, &mut op.kind) {
                (Self::ScanOperands, OpKind::Scan { inputs, combiner, .. }) => {
                    combiner.arguments.rotate_left(inputs.len())
                }
                (Self::Identity, OpKind::Reduce { combiner, .. }) => add_zero_to_sum(kernel, combiner),
                (_, kind) => kind.blocks_mut().into_iter().for_each(|inner| self.plant_in_block(kernel, inner)),
            }
        }
    }

    pub fn plant_in_target(self, mut target: Target) -> Target {
        if let (Self::WaveSize, Target::Gpu(gpu)) = (self, &mut target) {
            gpu.chip.wave_size = if gpu.chip.wave_size == 32 { 64 } else { 32 };
        }
        target
    }

    pub fn plant_in_code(self, code: &mut [u8]) {
        let mut words = code.as_chunks_mut().0.iter_mut().filter(|_| self == Self::Barrier);
        if let Some(barrier) = words.rfind(|word| BARRIERS.contains(&u32::from_le_bytes(**word))) {
            *barrier = NOP.to_le_bytes();
        }
    }
}

fn add_zero_to_sum(kernel: &mut Kernel, combiner: &mut Block) {
    let [Op { kind: OpKind::Apply { op: ScalarOp::Binary(Binary::AddF, _), .. }, ref origin, .. }] = combiner.ops[..]
    else {
        return;
    };
    let (sum, origin) = (combiner.yields[0], origin.clone());
    let [zero, total] = [0, 1].map(|_| kernel.new_value(Type::scalar(kernel.type_of(sum).element)));
    let add = OpKind::Apply { op: ScalarOp::Binary(Binary::AddF, Accuracy::Full), operands: vec![sum, zero] };
    for (kind, result) in [(OpKind::Constant(0), zero), (add, total)] {
        combiner.ops.push(Op { kind, results: vec![result], origin: origin.clone() });
    }
    combiner.yields[0] = total;
}
