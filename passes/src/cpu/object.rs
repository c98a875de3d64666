//! A kernel's object files: making them, loading them into this process, and storing them.
//!
//! The stored form is the usual version's ELF file, which `objdump` reads as it is. After it come `fingerprint` and
//! `Stored` in MessagePack, the ELF file's length, and a CRC-32 of all that goes before.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::host::{self, Entry, INTERFACE_VERSION, Site};
use super::{Compiled, library};
use crate::error::{Error, Result};
use crate::llvm::{self, Loaded, Module, Output};

pub(super) const ENTRY_NAME: &str = "program";
/// The code arrives vectorized and fused, so higher levels only take longer.
const PASSES: &str = "default<O1>";

/// What a launch must know of the code.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Needs {
    pub scratch_bytes: usize,
    pub sites: Vec<Site>,
    /// The pairs of arguments that the code takes not to overlap.
    pub apart: BTreeSet<[usize; 2]>,
}

/// An ELF file, and the functions of this process that it calls.
#[derive(Clone, Serialize, Deserialize)]
struct Object {
    file: Vec<u8>,
    imports: Vec<String>,
}

/// An object that is ready to run.
pub(super) struct Code {
    object: Object,
    _loaded: Loaded,
    pub entry: Entry,
}

/// A version that few launches need, so it stays bitcode until one does.
pub(super) struct Deferred {
    pub needs: Needs,
    form: Form,
    code: OnceLock<Result<Code>>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Form {
    Bitcode(Vec<u8>),
    Object(Object),
}

#[derive(Serialize, Deserialize)]
struct Stored {
    parameters: usize,
    needs: Needs,
    imports: Vec<String>,
    careful: Option<(Needs, Form)>,
}

/// All that stored code must agree on with the process that loads it: red-opt's version, and the processor.
pub fn fingerprint() -> String {
    format!("red-opt {} interface {INTERFACE_VERSION} {}", env!("CARGO_PKG_VERSION"), llvm::host().join(" "))
}

pub(super) fn optimize(mut module: Module) -> Result<Module> {
    module.run_passes(PASSES).map(|()| module)
}

impl Code {
    pub fn generate(module: &Module) -> Result<Self> {
        Self::load(Object { file: module.generate(Output::Object)?, imports: module.undefined() })
    }

    fn load(object: Object) -> Result<Self> {
        let address = |name: &str| host::address(name).map_or_else(|| library::address(name), Ok);
        let imports = object.imports.iter().map(|name| Ok((&name[..], address(name)?))).collect::<Result<Vec<_>>>()?;
        let loaded = Loaded::new(&object.file, &imports)?;
        // SAFETY: the function has this signature, and lives as long as what is loaded beside it.
        let entry = unsafe { std::mem::transmute::<*const (), Entry>(loaded.address(ENTRY_NAME)?) };
        Ok(Self { object, _loaded: loaded, entry })
    }
}

impl Deferred {
    pub fn new((module, needs): (Module, Needs)) -> Self {
        Self { needs, form: Form::Bitcode(module.bitcode()), code: OnceLock::new() }
    }

    pub fn code(&self) -> Result<&Code> {
        let make = || match &self.form {
            Form::Object(object) => Code::load(object.clone()),
            Form::Bitcode(bitcode) => {
                let mut module = Module::for_host()?;
                module.read(bitcode)?;
                Code::generate(&optimize(module)?)
            }
        };
        self.code.get_or_init(make).as_ref().map_err(Clone::clone)
    }

    /// The object, if it has been compiled from the bitcode.
    fn fresh(&self) -> Option<&Object> {
        Some(&self.code.get()?.as_ref().ok()?.object).filter(|_| matches!(self.form, Form::Bitcode(_)))
    }
}

impl Compiled {
    /// Whether a launch with overlapping arguments has compiled a second version, which `to_bytes` now includes.
    pub fn has_grown(&self) -> bool {
        self.careful.as_ref().and_then(Deferred::fresh).is_some()
    }

    /// All that `from_bytes` needs, in this process or another.
    pub fn to_bytes(&self) -> Vec<u8> {
        let careful = self.careful.as_ref().map(|careful| {
            (careful.needs.clone(), careful.fresh().cloned().map_or_else(|| careful.form.clone(), Form::Object))
        });
        let Object { file, imports } = self.usual.object.clone();
        seal(file, &fingerprint(), &Stored { parameters: self.parameters, needs: self.needs.clone(), imports, careful })
    }

    /// Loads what `to_bytes` gave, and compiles nothing. Refuses bytes that are damaged, or have another `fingerprint`.
    ///
    /// # Safety
    ///
    /// The bytes hold machine code, and the checksum only finds accidents: they must come from a trusted place.
    pub unsafe fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let damaged = || Error::invalid("the stored CPU code is damaged");
        let (file, mut rest) = unseal(bytes).ok_or_else(damaged)?;
        if rmp_serde::from_read::<_, String>(&mut rest).map_err(|_| damaged())? != fingerprint() {
            return Err(Error::unsupported(
                "the stored CPU code is for another processor or another version of red-opt",
            ));
        }
        let Stored { parameters, needs, imports, careful } = rmp_serde::from_slice(rest).map_err(|_| damaged())?;
        let careful = careful.map(|(needs, form)| Deferred { needs, form, code: OnceLock::new() });
        Ok(Self { parameters, needs, usual: Code::load(Object { file: file.to_vec(), imports })?, careful })
    }
}

pub(super) fn seal(mut bytes: Vec<u8>, fingerprint: &str, stored: &impl Serialize) -> Vec<u8> {
    let length = bytes.len() as u64;
    let written = rmp_serde::encode::write(&mut bytes, fingerprint).and(rmp_serde::encode::write(&mut bytes, stored));
    written.expect("plain data always encodes");
    bytes.extend(length.to_le_bytes());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// The ELF file, and what describes it.
fn unseal(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (checked, _) =
        bytes.split_last_chunk().filter(|(checked, sum)| crc32fast::hash(checked).to_le_bytes() == **sum)?;
    let (contents, length) = checked.split_last_chunk()?;
    contents.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)
}
