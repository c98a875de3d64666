//! The stages from a kernel to the program of one thread, in order.

use super::choice::{Compilation, choose};
use super::lane::{Program, barriers, convergence, idle, pieces};
use super::{Options, versions};
use crate::error::{Error, Result};
use crate::target::{Chip, Target};
use crate::tile::Kernel;

/// The tile IR after the rewrites for the target, as text.
pub fn tile_ir(kernel: &Kernel, options: &Options) -> Result<String> {
    let Target::Gpu(gpu) = options.target else { return Err(Error::invalid("the CPU is not a GPU target")) };
    let mut text = choose(kernel, &gpu.chip, options).map_err(|error| error.at(&kernel.origin))?.kernel.to_string();
    for (step, num_warps) in versions::drafts(kernel, &gpu.chip, options).into_iter().flat_map(|draft| draft.kernels) {
        text += &format!("\n{}", choose(&step, &gpu.chip, &Options { num_warps, ..options.clone() })?.kernel);
    }
    Ok(text)
}

/// The lane IR that code is made from, as text.
pub fn lane_ir(kernel: &Kernel, options: &Options) -> Result<String> {
    let Target::Gpu(gpu) = options.target else { return Err(Error::invalid("only GPU targets have a lane IR")) };
    Ok(lane_program(kernel, &gpu.chip, options).map_err(|error| error.at(&kernel.origin))?.to_string())
}

pub(super) fn lane_program(kernel: &Kernel, chip: &Chip, options: &Options) -> Result<Program> {
    let Compilation { mut program, real, .. } = choose(kernel, chip, options)?;
    barriers::place(&mut program);
    idle::retire_idle_waves(&mut program);
    pieces::serialize(&mut program, real, chip)?;
    convergence::verify(&program)?;
    Ok(program)
}
