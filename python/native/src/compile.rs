//! From TTIR to the files that Triton's cache keeps.

use crate::Result;
use red_opt::Options;
use red_opt::internal::Build;
use red_passes::input::Source;
use red_passes::pipeline;
use serde::Deserialize;
use std::path::PathBuf;

#[derive(Deserialize)]
pub struct Request {
    target: String,
    num_warps: Option<u32>,
    num_stages: Option<u32>,
    deterministic: bool,
    unsafe_float_atomics: bool,
    parts: Option<u32>,
    fp_fusion: bool,
    line_tables: bool,
    device_libraries: Vec<(String, PathBuf)>,
}

/// Gives the launch info, the linalg, the LLVM IR, for a GPU the assembly, and last the code.
pub fn compile(request: Request, ttir: &[u8]) -> Result<Vec<Vec<u8>>> {
    let (target, mut options) = (request.target.parse()?, Options::default());
    Request {
        target: options.target,
        num_warps: options.num_warps,
        num_stages: options.num_stages,
        deterministic: options.deterministic,
        unsafe_float_atomics: options.unsafe_float_atomics,
        parts: options.parts,
        fp_fusion: options.fp_fusion,
        line_tables: options.line_tables,
        device_libraries: options.device_libraries,
    } = request;
    pipeline::with_deep_stack(|| {
        let linalg = pipeline::linalg_with_locations(&Source::new("ttir", ttir)?, &Default::default())?;
        let kernel = pipeline::read_kernel(&Source::new("linalg", linalg.clone())?, &Default::default())?;
        let mut build = Build::new(&kernel, target, &options)?;
        Ok([vec![build.launch_info()?.into(), linalg.into()], build.stages()?].concat())
    })
}
