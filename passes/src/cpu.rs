//! The CPU back end: tile IR to MLIR's LLVM dialect, and through MLIR's JIT to a function that runs one program.
//!
//! A tile is worked a vector at a time. Element-wise ops make no loop of their own: they are evaluated in the loop of
//! the op that needs them (`fuse`). What must outlive a loop goes to scratch memory at an offset fixed when compiling.

mod builder;
mod collective;
mod control;
mod fuse;
mod host;
mod index;
mod jit;
mod library;
mod lower;
mod math;
mod memory;
mod progression;
mod scalar;
mod special;

pub use host::{Argument, Launch, RawAddresses};

use crate::error::{Error, Result};
use crate::tile::Kernel;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Reductions and scans combine in the one order that every target shares.
    pub deterministic: bool,
}

/// A kernel's machine code for this process.
pub struct Compiled {
    code: jit::Code,
    parameters: usize,
    scratch_bytes: usize,
    sites: Vec<host::Site>,
}

pub fn compile(kernel: &Kernel, options: &Options) -> Result<Compiled> {
    let lowered = lower::lower(kernel, options)?;
    Ok(Compiled {
        code: jit::Code::new(&lowered.text, &lowered.symbols).map_err(|error| error.at(&kernel.origin))?,
        parameters: kernel.parameters.len(),
        scratch_bytes: lowered.scratch_bytes,
        sites: lowered.sites,
    })
}

/// The module that `compile` hands to the JIT.
pub fn mlir(kernel: &Kernel, options: &Options) -> Result<String> {
    Ok(lower::lower(kernel, options)?.text)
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
        Ok(Launch::new(self, arguments, grid, raw_addresses))
    }
}

#[cfg(test)]
mod tests;
