//! Chooses the warps and the spread of lanes: lowers the kernel in several ways, and asks the cost model.

use super::Options;
use super::cost::{Cost, registers_needed};
use super::lane::Program;
use super::lower::lower;
use super::plan::layout::Workgroup;
use super::plan::sizes::Sizes;
use super::plan::{CoreUse, Settings, Spread};
use crate::error::{Error, ErrorKind, Result};
use crate::target::Chip;
use crate::tile::transform::{self, Goal};
use crate::tile::{Kernel, OpKind};
use std::cmp::Ordering;

/// The model is least sure of its extremes. So a score grows by this times the square of the doublings from
/// `USUAL_THREADS`,
const EXTREME_PENALTY: f64 = 0.0086;
const USUAL_THREADS: f64 = 390.0;
/// and by this where the lanes do not follow the memory.
const SPREAD_PENALTY: f64 = 0.03;
const NEAR_LOSS: f64 = 0.05;
const TRITONS_WARPS: u32 = 4;
const MOST_STAGES: u32 = 8;

/// One way to compile a kernel.
pub struct Compilation {
    /// After the rewrites.
    pub kernel: Kernel,
    pub program: Program,
    /// The workgroup that is to run the program, which may be laid out over a larger one.
    pub real: Workgroup,
    spread: Spread,
}

pub fn choose(kernel: &Kernel, chip: &Chip, options: &Options) -> Result<Compilation> {
    let mut kernel = kernel.clone();
    transform::convert_fp8_natively(&mut kernel, chip.fp8_casts);
    transform::simplify(&mut kernel)?;
    let (sizes, may_spread) = (Sizes::new(&kernel)?, combines_short_of_whole(&kernel));
    let given_warps = options.num_warps.or(counts_on_warps(&kernel).then_some(TRITONS_WARPS));
    let waves = match given_warps {
        Some(warps) if !warps.is_power_of_two() => {
            return Err(Error::invalid(format!("the number of warps must be a power of two, and {warps} is not")));
        }
        Some(warps) => warps.min(chip.max_warps()),
        None => sizes.usual_waves(chip),
    };
    let ways = Ways { kernel, sizes, chip, options };
    let first = ways.compile(waves.ilog2() as u8, Spread::ByMemory)?;
    let may_resize = given_warps.is_none();
    if first.program.uses_cores() {
        return if may_resize { ways.with_room(first) } else { Ok(first) };
    } else if !may_resize && !may_spread {
        return Ok(first);
    }
    let mut search = Search::new(&ways, first);
    if may_resize {
        search.resize()?;
    }
    if may_spread {
        let waves = search.best.real.wave_bits;
        search.spread(waves)?;
        // Fewer waves may get by with no exchange between them.
        if may_resize && waves > 0 {
            search.spread(waves.saturating_sub(2))?;
        }
        if may_resize && search.best.spread != Spread::ByMemory {
            search.resize()?;
        }
    }
    Ok(search.best)
}

/// Assembly that acts does so in each thread, so its author may know how many there are.
fn counts_on_warps(kernel: &Kernel) -> bool {
    let mut found = false;
    kernel.body.walk(&mut |op| found |= matches!(&op.kind, OpKind::Assembly { assembly, .. } if !assembly.is_pure));
    found
}

/// Whether a reduction or scan has other axes than its own.
fn combines_short_of_whole(kernel: &Kernel) -> bool {
    let mut found = false;
    kernel.body.walk(&mut |op| {
        if let OpKind::Reduce { inputs, axis, .. } | OpKind::Scan { inputs, axis, .. } = &op.kind {
            found |= (2..kernel.type_of(inputs[0]).count()).contains(&kernel.shape(inputs[0])[*axis].into());
        }
    });
    found
}

struct Ways<'a> {
    kernel: Kernel,
    sizes: Sizes,
    chip: &'a Chip,
    options: &'a Options,
}

impl Ways<'_> {
    /// The cores do best with few waves, since each reads the right factor for itself. So the waves are doubled only
    /// while a thread has too few registers.
    fn with_room(&self, mut way: Compilation) -> Result<Compilation> {
        let machine = &self.chip.tuning.machine;
        while 2 << way.real.wave_bits <= self.chip.max_warps() {
            let (own, doubled) =
                (machine.registers_for(1 << way.real.wave_bits), machine.registers_for(2 << way.real.wave_bits));
            let needed = registers_needed(&way.program);
            if way.program.workgroup == way.real && (needed <= own || 2 * doubled <= own) {
                break;
            }
            way = self.compile(way.real.wave_bits + 1, way.spread)?;
        }
        Ok(way)
    }

    /// Where the LDS does not hold all that the dots want, loops get fewer stages, and at last the cores are left out.
    fn compile(&self, wave_bits: u8, spread: Spread) -> Result<Compilation> {
        let real = Workgroup { lane_bits: self.chip.wave_size.ilog2() as u8, wave_bits };
        for most_stages in (1..=MOST_STAGES).rev().filter(|_| self.sizes.has_dot()) {
            match self.compile_with(real, spread, CoreUse::Groups, most_stages) {
                Ok(way) if way.program.lds_bytes > self.chip.most_lds_bytes => {}
                Err(error) if error.kind() == ErrorKind::Limit => {}
                way => return way,
            }
        }
        self.compile_with(real, spread, CoreUse::None, 1)
    }

    fn compile_with(
        &self,
        real: Workgroup,
        spread: Spread,
        mut core_use: CoreUse,
        mut most_stages: u32,
    ) -> Result<Compilation> {
        let (chip, &Options { deterministic, num_stages: stages, .. }) = (self.chip, self.options);
        let mut played = self.sizes.played(chip, real);
        loop {
            if played != real {
                (core_use, most_stages) = (core_use.min(CoreUse::Waves), 1);
            }
            let [threads, played_threads] = [real, played].map(|workgroup| 1 << workgroup.thread_bits());
            let (tuning, fetches) = (chip.tuning, chip.cores.reads_panels);
            let goal = Goal { tuning, threads, played_threads, deterministic, fetches, stages, most_stages };
            let kernel = transform::for_gpu(&self.kernel, &goal)?;
            let program = lower(&kernel, chip, Settings { workgroup: played, spread, core_use, deterministic })?;
            match self.sizes.relieved(chip, &program) {
                Some(larger) => played = larger,
                None => return Ok(Compilation { kernel, program, real, spread }),
            }
        }
    }
}

struct Search<'a> {
    ways: &'a Ways<'a>,
    program_bytes: f64,
    best: Compilation,
    score: f64,
}

impl<'a> Search<'a> {
    fn new(ways: &'a Ways<'a>, best: Compilation) -> Self {
        let cost = Cost::new(&best.program, best.real, &ways.chip.tuning.machine);
        let program_bytes = cost.least_bytes();
        Self { ways, program_bytes, score: cost.score(program_bytes) + penalty(&best), best }
    }

    /// Doubles the waves while that helps, or else halves them. It looks one step past a way that is nearly as good.
    fn resize(&mut self) -> Result<()> {
        let (start, most) = (self.best.real.wave_bits, self.ways.chip.max_warps().ilog2() as u8);
        // The model was not fitted to deterministic code, which it gives too many waves.
        let steps = if self.ways.options.deterministic { 1 } else { usize::MAX };
        self.walk((start + 1..=most).take(steps))?;
        if self.best.real.wave_bits == start {
            self.walk((0..start).rev())?;
        }
        Ok(())
    }

    fn walk(&mut self, steps: impl Iterator<Item = u8>) -> Result<()> {
        for wave_bits in steps {
            let loss = self.try_way(wave_bits, self.best.spread)?;
            if loss > NEAR_LOSS || wave_bits.abs_diff(self.best.real.wave_bits) > 1 {
                break;
            }
        }
        Ok(())
    }

    fn spread(&mut self, wave_bits: u8) -> Result<()> {
        (0..=self.best.real.lane_bits).try_for_each(|lanes| self.try_way(wave_bits, Spread::Along(lanes)).map(drop))
    }

    /// Keeps the way if it is the best so far, and tells by how much its score is worse.
    fn try_way(&mut self, wave_bits: u8, spread: Spread) -> Result<f64> {
        let way = match self.ways.compile(wave_bits, spread) {
            Err(error) if error.kind() == ErrorKind::Limit => return Ok(f64::INFINITY),
            way => way?,
        };
        let cost = Cost::new(&way.program, way.real, &self.ways.chip.tuning.machine);
        let score = cost.score(self.program_bytes) + penalty(&way);
        // More pieces could pass the limit on scratch memory, and fewer always pay.
        let pieces = |way: &Compilation| way.program.workgroup.wave_bits - way.real.wave_bits;
        let loss = match pieces(&way).cmp(&pieces(&self.best)) {
            Ordering::Less => f64::NEG_INFINITY,
            Ordering::Equal => score - self.score,
            Ordering::Greater => f64::INFINITY,
        };
        if loss < 0.0 {
            (self.best, self.score) = (way, score);
        }
        Ok(loss)
    }
}

fn penalty(way: &Compilation) -> f64 {
    let doublings = f64::from(way.real.thread_bits()) - USUAL_THREADS.log2();
    EXTREME_PENALTY * doublings.powi(2) + if way.spread == Spread::ByMemory { 0.0 } else { SPREAD_PENALTY }
}
