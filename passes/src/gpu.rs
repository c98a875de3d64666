//! The GPU back end.

use crate::error::{Error, Result};
use crate::target::Target;
use crate::tile::Kernel;

#[derive(Clone, Debug)]
pub struct Options {
    pub target: Target,
    /// `None` lets the compiler choose.
    pub num_warps: Option<u32>,
    pub deterministic: bool,
    pub unsafe_float_atomics: bool,
}

pub struct Compiled {
    text: String,
}

impl Compiled {
    pub fn llvm_ir(&self) -> String {
        self.text.clone()
    }

    /// AMD assembly, or PTX.
    pub fn assembly(&self) -> Result<String> {
        Ok(self.text.clone())
    }

    /// What the driver loads: an hsaco, or PTX.
    pub fn code_object(&self) -> Result<Vec<u8>> {
        Ok(self.text.clone().into_bytes())
    }

    /// JSON, with the keys that Triton's launchers read.
    pub fn launch_info(&self) -> String {
        self.text.clone()
    }
}

pub fn compile(kernel: &Kernel, options: &Options) -> Result<Compiled> {
    Err(Error::unsupported(format!("{} cannot be compiled for {} yet", kernel.name, options.target)))
}
