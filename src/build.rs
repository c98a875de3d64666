//! A kernel on its way through a back end. The tools read its listings, or finish it as an `Executable`.

use red_passes::error::Result;
use red_passes::input::Source;
use red_passes::mlir::Severity;
use red_passes::target::Target;
use red_passes::tile::Kernel;
use red_passes::{cpu, determinism, gpu, pipeline};
use red_runtime::{LaunchInfo, ParameterType, Signature};

use crate::{Error, Executable, Options, invalid};

/// Use it on a deep stack: see `pipeline::with_deep_stack`.
#[doc(hidden)]
pub struct Build<'a> {
    kernel: &'a Kernel,
    back_end: BackEnd,
}

enum BackEnd {
    Cpu(cpu::Options),
    /// The assembly is kept once it is made, so that code is generated only once.
    Gpu(Box<gpu::Compiled>, Option<String>),
}

#[doc(hidden)]
impl<'a> Build<'a> {
    /// `target` stands for `options.target`.
    pub fn new(kernel: &'a Kernel, target: Target, options: &Options) -> Result<Self> {
        let &Options { deterministic, fp_fusion, .. } = options;
        let back_end = match target {
            Target::Cpu => BackEnd::Cpu(cpu::Options { deterministic, fp_fusion }),
            Target::Gpu(_) => BackEnd::Gpu(Box::new(gpu::compile(kernel, &options.back_end(target))?), None),
        };
        Ok(Self { kernel, back_end })
    }

    /// This and `lane_ir` need no build, so they also show a kernel that a later step refuses.
    pub fn tile_ir(kernel: &Kernel, target: Target, options: &Options) -> Result<String> {
        let &Options { deterministic, fp_fusion, .. } = options;
        match target {
            Target::Cpu => Ok(cpu::rewritten(kernel, &cpu::Options { deterministic, fp_fusion })?.to_string()),
            Target::Gpu(_) => gpu::tile_ir(kernel, &options.back_end(target)),
        }
    }

    pub fn lane_ir(kernel: &Kernel, target: Target, options: &Options) -> Result<String> {
        gpu::lane_ir(kernel, &options.back_end(target))
    }

    pub fn llvm_ir(&self) -> Result<String> {
        match &self.back_end {
            BackEnd::Cpu(options) => cpu::llvm_ir(self.kernel, options),
            BackEnd::Gpu(compiled, _) => Ok(compiled.llvm_ir()),
        }
    }

    pub fn assembly(&mut self) -> Result<String> {
        match &mut self.back_end {
            BackEnd::Cpu(options) => cpu::assembly(self.kernel, options),
            BackEnd::Gpu(compiled, kept) => Ok(kept.insert(compiled.assembly()?).clone()),
        }
    }

    pub fn code_object(&self) -> Result<Vec<u8>> {
        match &self.back_end {
            BackEnd::Cpu(options) => Ok(cpu::compile(self.kernel, options)?.to_bytes()),
            BackEnd::Gpu(compiled, None) => compiled.code_object(),
            BackEnd::Gpu(compiled, Some(assembly)) => compiled.assemble(assembly),
        }
    }

    /// The LLVM IR, for a GPU the assembly, and last the code, none of which is made twice.
    pub fn stages(&mut self) -> Result<Vec<Vec<u8>>> {
        let BackEnd::Cpu(options) = &self.back_end else {
            return Ok(vec![self.llvm_ir()?.into(), self.assembly()?.into(), self.code_object()?]);
        };
        let (compiled, text) = cpu::compile_with_llvm_ir(self.kernel, options)?;
        Ok(vec![text.into(), compiled.to_bytes()])
    }

    pub fn launch_info(&self) -> Result<String> {
        match &self.back_end {
            BackEnd::Cpu(_) => Ok(crate::executable::cpu_launch_info(&signature(self.kernel)?)),
            BackEnd::Gpu(compiled, _) => Ok(compiled.launch_info()),
        }
    }

    pub fn finish(self) -> Result<Executable> {
        match &self.back_end {
            BackEnd::Cpu(options) => {
                Ok(Executable::for_cpu(cpu::compile(self.kernel, options)?, signature(self.kernel)?))
            }
            BackEnd::Gpu(compiled, _) => {
                let info = LaunchInfo::parse(compiled.launch_info().as_bytes()).map_err(invalid)?;
                Executable::for_gpu(self.code_object()?, info, true)
            }
        }
    }
}

/// Takes text through the front end, and gives what `finish` makes of it, with the warnings.
pub(crate) fn from_text<T: Send>(
    name: &str,
    source: &[u8],
    options: &Options,
    finish: impl FnOnce(Build<'_>) -> Result<T> + Send,
) -> Result<(T, Vec<Error>)> {
    let (source, target) = (Source::new(name, source)?, options.target.parse()?);
    pipeline::with_deep_stack(|| {
        let (kernel, said) = pipeline::read_kernel_with_diagnostics(&source, &options.front_end())?;
        let mut warnings = crate::of_severity(&said, Severity::Warning);
        if options.deterministic {
            warnings.extend(determinism::warnings(&kernel));
        }
        Ok((finish(Build::new(&kernel, target, options)?)?, warnings))
    })
}

/// The types of a kernel that is not yet compiled.
pub fn signature(kernel: &Kernel) -> Result<Signature> {
    let types = kernel.parameters.iter().map(|own| ParameterType::from_mlir(&own.spelling, own.is_buffer));
    Ok(Signature { name: kernel.name.clone(), parameters: types.collect::<Result<_, _>>().map_err(invalid)? })
}
