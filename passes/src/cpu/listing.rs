//! The CPU's code as text. It goes through the same passes as in the JIT, for this machine's processor.

use super::{Options, jit, lower};
use crate::error::Result;
use crate::llvm::{Module, Output};
use crate::tile::Kernel;

fn optimized(kernel: &Kernel, options: &Options) -> Result<Module> {
    let mut module = Module::parse_for_host(&jit::translate(&lower::lower(kernel, options, false)?.text)?)?;
    module.run_passes(&format!("default<O{}>", jit::OPTIMIZATION_LEVEL))?;
    Ok(module)
}

pub fn llvm_ir(kernel: &Kernel, options: &Options) -> Result<String> {
    Ok(optimized(kernel, options)?.text())
}

pub fn assembly(kernel: &Kernel, options: &Options) -> Result<String> {
    Ok(String::from_utf8_lossy(&optimized(kernel, options)?.generate(Output::Assembly)?).into_owned())
}
