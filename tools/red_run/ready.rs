//! Code that is already compiled, by red-opt or by Triton, with its launch info.

use crate::Result;
use crate::options::{Options, usage_error};
use red_passes::target::Target;
use red_runtime::{Arguments, ElementType, LaunchInfo, ParameterType, Signature};
use red_simulator::CodeObject;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The pointers that Triton's calling convention adds after the kernel's own arguments.
const SCRATCH_POINTERS: usize = 2;
const SIZE_LIMIT: u64 = 64 << 20;

pub struct Ready {
    pub code: Vec<u8>,
    pub info: LaunchInfo,
}

/// A parameter, as far as the code itself describes it.
#[derive(Clone, Copy)]
struct Slot {
    size: usize,
    is_pointer: bool,
}

fn is_code_object(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF")
}

/// Ready code is known by its extension, or by its first bytes. A pipe is not looked into, since that would empty it.
fn read_code(path: &Path) -> Result<Option<Vec<u8>>> {
    let is_named = path.extension().is_some_and(|extension| extension == "ptx" || extension == "hsaco");
    let mut start = [0; 4];
    let is_elf = path.is_file() && File::open(path)?.read_exact(&mut start).is_ok() && is_code_object(&start);
    if !is_named && !is_elf {
        return Ok(None);
    }
    let mut code = Vec::new();
    if File::open(path)?.take(SIZE_LIMIT + 1).read_to_end(&mut code)? as u64 > SIZE_LIMIT {
        return Err(format!("the file is past the limit of {SIZE_LIMIT} bytes").into());
    }
    Ok(Some(code))
}

impl Ready {
    /// Gives nothing if the file is not ready code.
    pub fn load(options: &Options) -> Result<Option<Self>> {
        let Some(code) = read_code(&options.file).map_err(|error| format!("{}: {error}", options.file.display()))?
        else {
            if options.launch_info.is_some() {
                usage_error("--launch-info is for a ready .hsaco or .ptx, and FILE is neither");
            }
            return Ok(None);
        };
        let beside = options.file.with_extension("json");
        if options.launch_info.is_none() && !beside.is_file() {
            let (file, beside) = (options.file.display(), beside.display());
            return Err(format!("{file} needs its launch info: give --launch-info, or put it in {beside}").into());
        }
        let info = LaunchInfo::load(options.launch_info.as_ref().unwrap_or(&beside))?;
        if options.kernel.as_ref().is_some_and(|name| *name != info.name) {
            return Err(format!("the launch info is for the kernel {}", info.name).into());
        } else if is_code_object(&code) != (info.target.backend == "hip") {
            let (file, target) = (options.file.display(), info.target.name());
            return Err(format!("{file} is not code for {target}, which its launch info is for").into());
        }
        Ok(Some(Self { code, info }))
    }

    pub fn target(&self) -> Result<Target> {
        Ok(self.info.target.name().parse()?)
    }

    /// PTX is compiled by the driver, for whichever card it has.
    pub fn for_target(&self, target: Target) -> Result<&Self> {
        match (self.target()?, target) {
            (Target::Gpu(own), Target::Gpu(asked)) if own.chip == asked.chip => Ok(self),
            (own, _) if own.is_nvidia() && target.is_nvidia() => Ok(self),
            (own, _) => Err(format!("this code is for {own}, and cannot run on {target}").into()),
        }
    }

    /// Triton's launch info has no types. They then follow from the sizes in the code, and from `words`.
    pub fn signature(&self, words: &[OsString]) -> Result<Signature> {
        let mut slots = self.slots()?;
        let stated = self.info.signature()?;
        let count = stated.as_ref().map_or(words.len(), |signature| signature.parameters.len());
        for _ in 0..SCRATCH_POINTERS {
            slots.pop_if(|slot| slot.size == 8);
        }
        // An older Triton adds fewer.
        if count > slots.len() {
            slots = self.slots()?;
            slots.truncate(count);
        }
        let Some(signature) = stated else {
            let guess = |(place, slot): (usize, &Slot)| {
                let guess = words.get(place).map(|word| Arguments::guess_type(word, slot.size)).transpose()?;
                let by_size = [ElementType::I16, ElementType::I32, ElementType::I64].into_iter();
                let element = by_size.rev().find(|element| element.size() == slot.size).unwrap_or(ElementType::I8);
                let plain = ParameterType { element, is_buffer: slot.is_pointer };
                let fits = |guess: &ParameterType| guess.size() == slot.size && guess.is_buffer == slot.is_pointer;
                Ok(guess.filter(fits).unwrap_or(plain))
            };
            let parameters = slots.iter().enumerate().map(guess).collect::<Result<_>>()?;
            return Ok(Signature { name: self.info.name.clone(), parameters });
        };
        if !signature.parameters.iter().map(|parameter| parameter.size()).eq(slots.iter().map(|slot| slot.size)) {
            return Err(format!("the launch info says {signature}, but the code takes other arguments").into());
        }
        Ok(signature)
    }

    fn slots(&self) -> Result<Vec<Slot>> {
        if !is_code_object(&self.code) {
            let slots = ptx_slots(&String::from_utf8_lossy(&self.code), &self.info.name);
            return Ok(slots.ok_or_else(|| format!("the PTX has no entry {} with plain parameters", self.info.name))?);
        }
        let object = CodeObject::load(&self.code)?;
        let parameters = object.kernel(Some(&self.info.name))?.parameters.iter();
        Ok(parameters
            .map(|parameter| Slot { size: parameter.size as usize, is_pointer: parameter.is_pointer })
            .collect())
    }
}

fn ptx_slots(ptx: &str, name: &str) -> Option<Vec<Slot>> {
    let mut entries = ptx.split(".entry").skip(1);
    let list = entries.find_map(|entry| entry.trim_start().strip_prefix(name)?.trim_start().strip_prefix('('))?;
    let slot = |declaration: &str| {
        let bits =
            declaration.split_whitespace().find_map(|word| word.strip_prefix('.')?.get(1..)?.parse::<usize>().ok());
        Some(Slot { size: bits.filter(|_| !declaration.contains('['))? / 8, is_pointer: declaration.contains(".ptr") })
    };
    list.split_once(')')?.0.split(',').filter(|declaration| !declaration.trim().is_empty()).map(slot).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parameters_of_the_named_ptx_entry_are_found() {
        let ptx = ".visible .entry sum2(.param .u8 a) {}
            .visible .entry sum(\n .param .u64 .ptr .global .align 1 sum_param_0,\n .param .f32 sum_param_1\n) {}";
        let slots: Vec<_> = ptx_slots(ptx, "sum").unwrap().iter().map(|slot| (slot.size, slot.is_pointer)).collect();
        assert_eq!(slots, [(8, true), (4, false)]);
        assert!(ptx_slots(ptx, "su").is_none());
    }
}
