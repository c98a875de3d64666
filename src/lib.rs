//! Converts Triton's TTIR to linalg, compiles it for AMD and NVIDIA GPUs and the CPU, and launches it.
//!
//! [`to_linalg`], [`compile`] and [`Executable`] take text and need no MLIR of yours. [`register`] and the `*_pass`
//! functions put the conversion in your own [`melior`] pipeline. Any number of threads may call these at once.
//!
//! ```
//! let ttir = "tt.func public @one(%out: !tt.ptr<f32>) {
//!   %one = arith.constant 1.0 : f32
//!   tt.store %out, %one : !tt.ptr<f32>
//!   tt.return
//! }";
//! let compiled = red_opt::compile("one.ttir", ttir, &red_opt::Options::new("gfx942"))?;
//! assert!(compiled.code_object.starts_with(b"\x7fELF"));
//!
//! let error = red_opt::to_linalg("bad.ttir", "\n  tt.nothing", Default::default()).unwrap_err();
//! assert_eq!(error.kind(), red_opt::ErrorKind::Invalid);
//! assert_eq!(error.to_string(), "bad.ttir:2:3: error: custom op 'tt.nothing' is unknown");
//! # Ok::<(), red_opt::Error>(())
//! ```

#![warn(missing_docs)]

mod build;
mod executable;
mod options;

use melior::Context;
use melior::pass::Pass;
use red_dialects::pass::NamedPass;
use red_passes::input::Source;
use red_passes::mlir::{Diagnostic, Severity};
use red_passes::{mlir, named, pipeline};

pub use executable::{Argument, Executable, Launch};
pub use melior;
pub use options::{Accumulate, Options};
pub use red_passes::error::{Error, ErrorKind, Origin, Position};
pub use red_passes::to_linalg::LinalgFormat;

/// For red-opt's own tools. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::build::{Build, signature};
    pub use crate::executable::Tuning;

    /// The name and the text of each case in `test/executed`, for `red-run --check`.
    pub const CASES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/cases.rs"));
}

/// A kernel that a driver can load.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// An hsaco for AMD, or PTX for NVIDIA.
    pub code_object: Vec<u8>,
    /// JSON with the kernel's name, argument types and workgroup size, as `red-opt --launch-info` writes it.
    pub launch_info: String,
    /// With [`Options::deterministic`], the places whose bits may still vary. With [`Options::portable`], its warnings.
    pub warnings: Vec<Error>,
}

/// What [`convert`] gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Converted {
    /// As text.
    pub linalg: String,
    /// With [`Options::portable`], what each atomic gives up.
    pub warnings: Vec<Error>,
    /// With [`Options::remarks`], the form of each load and store.
    pub remarks: Vec<Error>,
}

/// Converts TTIR to linalg, as text. Errors call the source `name`.
pub fn to_linalg(name: &str, source: impl AsRef<[u8]>, accumulate: Accumulate) -> Result<String, Error> {
    Ok(convert(name, source, &Options { accumulate, ..Options::default() })?.linalg)
}

/// As [`to_linalg`], with all the options that shape the linalg. It needs no target.
pub fn convert(name: &str, source: impl AsRef<[u8]>, options: &Options) -> Result<Converted, Error> {
    let source = Source::new(name, source.as_ref())?;
    let (linalg, said) =
        pipeline::with_deep_stack(|| pipeline::linalg_with_diagnostics(&source, &options.conversion()))?;
    Ok(Converted {
        linalg,
        warnings: of_severity(&said, Severity::Warning),
        remarks: of_severity(&said, Severity::Remark),
    })
}

/// Compiles TTIR, or the linalg that [`to_linalg`] gives, to a GPU's code object. Errors call the source `name`.
pub fn compile(name: &str, source: impl AsRef<[u8]>, options: &Options) -> Result<Compiled, Error> {
    if options.target == "cpu" {
        return Err(invalid("the CPU is not a GPU target"));
    }
    let options = &Options { parts: Some(1), ..options.clone() };
    let finish = |build: build::Build<'_>| Ok((build.code_object()?, build.launch_info()?));
    let ((code_object, launch_info), warnings) = build::from_text(name, source.as_ref(), options, finish)?;
    Ok(Compiled { code_object, launch_info, warnings })
}

/// Lets a context parse TTIR and hold the linalg, and lets pipelines given as text name red-opt's passes.
pub fn register(context: &Context) {
    context.append_dialect_registry(&mlir::registry());
    context.get_or_load_dialect("tt");
    named::register();
}

/// The `tt-to-linalg` pass, for a module of a context given to [`register`]. It reports errors as diagnostics.
pub fn tt_to_linalg_pass(accumulate: Accumulate) -> Pass {
    accumulate.pass(&named::TT_TO_LINALG, "")
}

/// As [`tt_to_linalg_pass`], with all the options that shape the linalg. Warnings and remarks are diagnostics too.
pub fn convert_pass(options: &Options) -> Result<Pass, Error> {
    options.conversion().check()?;
    let &Options { accumulate, linalg_format, portable, fuse, remarks, .. } = options;
    let text = format!("linalg-format={} portable={portable} fuse={fuse} remarks={remarks}", linalg_format as u32);
    Ok(accumulate.pass(&named::TT_TO_LINALG, &text))
}

/// The `tt-reduce-to-linalg` pass, which converts only reductions and scans and leaves the rest of `tt`.
pub fn tt_reduce_to_linalg_pass(accumulate: Accumulate) -> Pass {
    accumulate.pass(&named::TT_REDUCE_TO_LINALG, "")
}

impl Accumulate {
    fn pass(self, pass: &'static NamedPass, others: &str) -> Pass {
        let options = if self == Self::Native { "accumulate=native" } else { "accumulate=f32" };
        pass.create(&format!("{options} {others}")).expect("the options are valid")
    }
}

fn of_severity(diagnostics: &[Diagnostic], severity: Severity) -> Vec<Error> {
    let chosen = diagnostics.iter().filter(|diagnostic| diagnostic.severity == severity);
    chosen.map(|diagnostic| Error::new(ErrorKind::Unsupported, &diagnostic.message).at(&diagnostic.origin)).collect()
}

fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorKind::Invalid, message.to_string())
}
