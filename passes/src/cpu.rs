//! The CPU back end: tile IR, to LLVM IR, to an object file with a function that runs one program.
//!
//! A tile is worked a vector at a time. Element-wise ops make no loop of their own: they are evaluated in the loop of
//! the op that needs them (`fuse`). What must outlive a loop goes to scratch memory at an offset fixed when compiling.

mod builder;
mod collective;
mod control;
mod fold;
mod fuse;
mod host;
mod index;
mod library;
mod line;
mod lower;
mod math;
mod memory;
mod object;
mod prefetch;
mod progression;
mod scalar;
mod special;
mod streaming;

pub use host::{Argument, Launch, RawAddresses};
pub use object::fingerprint;

use crate::error::{Error, Result};
use crate::llvm::{Module, Output};
use crate::tile::{Kernel, transform};
use object::{Code, Deferred, Needs};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Reductions and scans combine in the one order that every target shares.
    pub deterministic: bool,
    /// Whether a dot may use fused multiply-adds. No other product and sum ever become one.
    pub fp_fusion: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { deterministic: false, fp_fusion: true }
    }
}

/// A kernel's machine code, loaded in this process.
pub struct Compiled {
    parameters: usize,
    needs: Needs,
    usual: Code,
    /// For launches whose arguments overlap where the usual code takes them not to.
    careful: Option<Deferred>,
}

pub fn compile(kernel: &Kernel, options: &Options) -> Result<Compiled> {
    compile_showing(kernel, options, |_| ())
}

/// Also gives the LLVM IR that the code is generated from.
pub fn compile_with_llvm_ir(kernel: &Kernel, options: &Options) -> Result<(Compiled, String)> {
    let mut text = String::new();
    compile_showing(kernel, options, |module| text = module.text()).map(|compiled| (compiled, text))
}

fn compile_showing(kernel: &Kernel, options: &Options, show: impl FnOnce(&Module)) -> Result<Compiled> {
    let kernel = &rewritten(kernel, options)?;
    let (module, needs) = lower::lower(kernel, options, false)?;
    let careful = (!needs.apart.is_empty()).then(|| lower::lower(kernel, options, true)).transpose()?;
    let usual = object::optimize(module).inspect(show).and_then(|module| Code::generate(&module));
    let usual = usual.map_err(|error| error.at(&kernel.origin))?;
    Ok(Compiled { parameters: kernel.parameters.len(), needs, usual, careful: careful.map(Deferred::new) })
}

/// The tile IR that the code is made from.
pub fn rewritten(kernel: &Kernel, options: &Options) -> Result<Kernel> {
    transform::for_cpu(kernel, options.deterministic, lower::MOST_LANE_BITS)
}

/// The module that `compile` generates its code from.
fn optimized(kernel: &Kernel, options: &Options) -> Result<Module> {
    object::optimize(lower::lower(&rewritten(kernel, options)?, options, false)?.0)
}

pub fn llvm_ir(kernel: &Kernel, options: &Options) -> Result<String> {
    Ok(optimized(kernel, options)?.text())
}

pub fn assembly(kernel: &Kernel, options: &Options) -> Result<String> {
    Ok(String::from_utf8_lossy(&optimized(kernel, options)?.generate(Output::Assembly)?).into_owned())
}

impl Compiled {
    /// Binds the kernel to one argument for each parameter. Nothing runs until `Launch::run`.
    ///
    /// # Safety
    ///
    /// While the launch lives, the kernel may read and write each buffer's allocation. With `Argument::unchecked` or
    /// `RawAddresses::Anywhere`, the caller also vouches for every address that the kernel makes from them.
    pub unsafe fn launch<'a>(
        &'a self,
        arguments: &'a [Argument],
        grid: [u32; 3],
        raw_addresses: RawAddresses,
    ) -> Result<Launch<'a>> {
        if arguments.len() != self.parameters {
            let (wanted, given) = (self.parameters, arguments.len());
            return Err(Error::invalid(format!("the kernel takes {wanted} arguments, but {given} were given")));
        }
        let overlap = self.needs.apart.iter().any(|&[first, second]| arguments[first].may_overlap(&arguments[second]));
        let (code, needs) = match &self.careful {
            Some(careful) if overlap => (careful.code()?, &careful.needs),
            _ => (&self.usual, &self.needs),
        };
        Ok(Launch::new(code.entry, needs, arguments, grid, raw_addresses))
    }
}

#[cfg(test)]
mod tests;
