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
mod listing;
mod lower;
mod math;
mod memory;
mod prefetch;
mod progression;
mod scalar;
mod special;

use std::collections::BTreeSet;
use std::sync::OnceLock;

pub use host::{Argument, Launch, RawAddresses};
pub use listing::{assembly, llvm_ir};

use crate::error::{Error, Result};
use crate::tile::Kernel;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Reductions and scans combine in the one order that every target shares.
    pub deterministic: bool,
}

/// A kernel's machine code for this process.
pub struct Compiled {
    kernel: Kernel,
    options: Options,
    usual: Program,
    /// For launches whose arguments overlap where the usual code takes them not to. Made when first needed.
    careful: OnceLock<Result<Program>>,
}

struct Program {
    code: jit::Code,
    scratch_bytes: usize,
    sites: Vec<host::Site>,
    apart: BTreeSet<[usize; 2]>,
}

impl Program {
    fn new(kernel: &Kernel, options: &Options, may_overlap: bool) -> Result<Self> {
        let lower::Lowered { text, symbols, scratch_bytes, sites, apart } = lower::lower(kernel, options, may_overlap)?;
        let code = jit::Code::new(&text, &symbols).map_err(|error| error.at(&kernel.origin))?;
        Ok(Self { code, scratch_bytes, sites, apart })
    }
}

pub fn compile(kernel: &Kernel, options: &Options) -> Result<Compiled> {
    let usual = Program::new(kernel, options, false)?;
    Ok(Compiled { kernel: kernel.clone(), options: *options, usual, careful: OnceLock::new() })
}

/// Refuses what `compile` would, in a small part of its time.
pub fn check(kernel: &Kernel, options: &Options) -> Result<()> {
    lower::lower(kernel, options, false).map(drop)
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
        if arguments.len() != self.kernel.parameters.len() {
            let (wanted, given) = (self.kernel.parameters.len(), arguments.len());
            return Err(Error::invalid(format!("the kernel takes {wanted} arguments, but {given} were given")));
        }
        let mut program = &self.usual;
        if program.apart.iter().any(|&[first, second]| arguments[first].may_overlap(&arguments[second])) {
            let careful = self.careful.get_or_init(|| Program::new(&self.kernel, &self.options, true));
            program = careful.as_ref().map_err(Clone::clone)?;
        }
        Ok(Launch::new(program, arguments, grid, raw_addresses))
    }
}

#[cfg(test)]
mod tests;
