//! Safe wrappers over the parts of LLVM's C API that build IR and turn it into machine code.

mod assembler;
mod builder;
mod host;
mod inspect;
mod lld;
mod machine;
mod scalar;
mod workarounds;

pub use builder::{Attribute, Builder, Label, Metadata, Odds, Operand, Place, ToType, Type, Value, widest};
pub use host::{Loaded, host};
pub use lld::link_shared_object;
pub use scalar::Leaves;

use crate::error::{Error, Result};
use inspect::listed;
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::prelude::*;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;
use llvm_sys::{LLVMDiagnosticSeverity, LLVMLinkage};
use machine::Machine;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;

/// A module, with its own context and the machine that it is for.
pub struct Module {
    context: LLVMContextRef,
    module: LLVMModuleRef,
    machine: Machine,
    builder: LLVMBuilderRef,
    /// Boxed, since the context's diagnostic handler points at it.
    errors: Box<RefCell<Vec<String>>>,
}

// SAFETY: a module shares nothing with any other, since it owns its context and its machine.
unsafe impl Send for Module {}

#[derive(Clone, Copy)]
pub enum Output {
    Assembly,
    Object,
}

pub fn version() -> String {
    let [mut major, mut minor, mut patch] = [0; 3];
    // SAFETY: it only writes the three numbers.
    unsafe { LLVMGetVersion(&mut major, &mut minor, &mut patch) };
    format!("{major}.{minor}.{patch}")
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::invalid("a name holds a zero byte"))
}

/// # Safety
/// `message` is null, or a string that LLVM has handed over.
unsafe fn take_message(message: *mut c_char) -> String {
    if message.is_null() {
        return String::new();
    }
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}

/// # Safety
/// LLVM has handed `error` over. It is null after a success.
unsafe fn checked(error: LLVMErrorRef) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(message);
        Err(Error::internal(text))
    }
}

/// A copy, for the caller to free or hand over.
fn buffer_of(bytes: &[u8]) -> LLVMMemoryBufferRef {
    // SAFETY: the length is that of the bytes.
    unsafe { LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr().cast(), bytes.len(), c"".as_ptr()) }
}

/// # Safety
/// LLVM has handed `buffer` over.
unsafe fn take_bytes(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    unsafe {
        let bytes = std::slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer)).to_vec();
        LLVMDisposeMemoryBuffer(buffer);
        bytes
    }
}

/// Without a handler, LLVM would end the process at the first error.
extern "C" fn record_error(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    // SAFETY: `errors` is the box of the module that owns the context, and outlives it.
    unsafe {
        if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError
            && let Ok(mut errors) = (*errors.cast::<RefCell<Vec<String>>>()).try_borrow_mut()
        {
            errors.push(take_message(LLVMGetDiagInfoDescription(diagnostic)));
        }
    }
}

impl Module {
    /// An empty module.
    pub fn new(triple: &str, processor: &str, features: &str) -> Result<Self> {
        let (machine, triple) = (Machine::new(triple, processor, features)?, c_string(triple)?);
        // SAFETY: every pointer is a live string or comes from LLVM, and `Drop` frees what is not null.
        unsafe {
            let context = LLVMContextCreate();
            let module = LLVMModuleCreateWithNameInContext(c"red-opt".as_ptr(), context);
            let own =
                Self { context, module, machine, builder: LLVMCreateBuilderInContext(context), errors: Box::default() };
            LLVMContextSetDiagnosticHandler(
                context,
                Some(record_error),
                std::ptr::from_ref(&*own.errors).cast_mut().cast(),
            );
            let layout = LLVMCreateTargetDataLayout(own.machine.raw);
            LLVMSetTarget(module, triple.as_ptr());
            LLVMSetModuleDataLayout(module, layout);
            LLVMDisposeTargetData(layout);
            Ok(own)
        }
    }

    /// Replaces the module by one that `bitcode` gave.
    pub fn read(&mut self, bitcode: &[u8]) -> Result<()> {
        let mut module = null_mut();
        // SAFETY: nothing borrows the module that is replaced.
        unsafe {
            let buffer = buffer_of(bitcode);
            if llvm_sys::bit_reader::LLVMParseBitcodeInContext2(self.context, buffer, &mut module) == 0 {
                LLVMDisposeModule(std::mem::replace(&mut self.module, module));
            }
            LLVMDisposeMemoryBuffer(buffer);
        }
        self.check("LLVM cannot read this bitcode")
    }

    /// Must follow building: the passes take the IR to be valid.
    pub fn verify(&self) -> Result<()> {
        let mut message = null_mut();
        // SAFETY: the module is live, and LLVM hands the message over.
        let complaint = unsafe {
            let failed = LLVMVerifyModule(self.module, LLVMVerifierFailureAction::LLVMReturnStatusAction, &mut message);
            Some(take_message(message)).filter(|_| failed != 0)
        };
        match self.errors.take().into_iter().next().or(complaint) {
            Some(complaint) => Err(Error::internal(format!("LLVM refused the IR made for this kernel: {complaint}"))),
            None => Ok(()),
        }
    }

    fn check(&self, what: &str) -> Result<()> {
        match self.errors.take().first() {
            Some(message) => Err(Error::unsupported(format!("{what}: {message}"))),
            None => Ok(()),
        }
    }

    /// Adds the functions of a bitcode library that this module needs, and reads no others.
    /// Gives the names of those that it declares with another type than the library's.
    pub fn link_library(&mut self, bitcode: &[u8]) -> Result<Vec<String>> {
        // SAFETY: the library takes the buffer, and the link takes the library.
        unsafe {
            let (buffer, mut library) = (buffer_of(bitcode), null_mut());
            if llvm_sys::bit_reader::LLVMGetBitcodeModuleInContext2(self.context, buffer, &mut library) != 0 {
                self.check("cannot read it")?;
                return Err(Error::unsupported("it is not LLVM bitcode"));
            }
            LLVMSetTarget(library, LLVMGetTarget(self.module));
            LLVMSetDataLayout(library, LLVMGetDataLayoutStr(self.module));
            let mut mismatched = Vec::new();
            let functions = listed(LLVMGetFirstFunction(library), LLVMGetNextFunction).map(Value::new);
            for function in functions.filter(|function| function.is_defined()) {
                if LLVMGetLinkage(function.0) == LLVMLinkage::LLVMExternalLinkage {
                    LLVMSetLinkage(function.0, LLVMLinkage::LLVMLinkOnceODRLinkage);
                }
                let name = function.name();
                let declared = LLVMGetNamedFunctionWithLength(self.module, name.as_ptr().cast(), name.len());
                if !declared.is_null() && LLVMGlobalGetValueType(declared) != LLVMGlobalGetValueType(function.0) {
                    mismatched.push(name);
                }
            }
            llvm_sys::linker::LLVMLinkModules2(self.module, library);
            self.check("cannot link it").map(|()| mismatched)
        }
    }

    /// Adds all of another module. Only their private names may be the same.
    pub fn absorb(&mut self, other: &Self) -> Result<()> {
        let mut copy = null_mut();
        // SAFETY: the copy is in this module's context, and the link takes it.
        unsafe {
            let buffer = buffer_of(&other.bitcode());
            if llvm_sys::bit_reader::LLVMParseBitcodeInContext2(self.context, buffer, &mut copy) == 0 {
                llvm_sys::linker::LLVMLinkModules2(self.module, copy);
            }
            LLVMDisposeMemoryBuffer(buffer);
        }
        self.check("LLVM cannot join this kernel's versions")
    }

    /// Leaves the module as it was if `change` fails.
    pub fn attempt<T>(&mut self, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        // SAFETY: the module is live.
        let mut spare = unsafe { LLVMCloneModule(self.module) };
        let outcome = change(self);
        if outcome.is_err() {
            std::mem::swap(&mut self.module, &mut spare);
        }
        // SAFETY: nothing else points at it.
        unsafe { LLVMDisposeModule(spare) };
        outcome
    }

    /// The functions and variables that it declares, and that neither it nor LLVM defines.
    pub fn undefined(&self) -> Vec<String> {
        // SAFETY: the value is a function.
        let functions = self.functions().filter(|function| unsafe { LLVMGetIntrinsicID(function.0) } == 0);
        functions.chain(self.variables()).filter(|global| !global.is_defined()).map(Value::name).collect()
    }

    pub fn functions(&self) -> impl Iterator<Item = Value<'_>> {
        // SAFETY: the iterator borrows the module.
        unsafe { listed(LLVMGetFirstFunction(self.module), LLVMGetNextFunction) }.map(Value::new)
    }

    fn variables(&self) -> impl Iterator<Item = Value<'_>> {
        // SAFETY: the iterator borrows the module.
        unsafe { listed(LLVMGetFirstGlobal(self.module), LLVMGetNextGlobal) }.map(Value::new)
    }

    /// Makes every definition but `kept` private to the module.
    pub fn internalize(&mut self, kept: &str) {
        for global in self.functions().filter(|function| function.name() != kept).chain(self.variables()) {
            // SAFETY: the value is a function or a variable.
            if global.is_defined() && unsafe { LLVMGetLinkage(global.0) } != LLVMLinkage::LLVMAppendingLinkage {
                global.internal();
            }
        }
    }

    pub fn run_passes(&mut self, pipeline: &str) -> Result<()> {
        let pipeline = c_string(pipeline)?;
        // SAFETY: no `Value` is borrowed while the module changes.
        unsafe {
            let options = LLVMCreatePassBuilderOptions();
            let error = LLVMRunPasses(self.module, pipeline.as_ptr(), self.machine.raw, options);
            LLVMDisposePassBuilderOptions(options);
            checked(error)?;
        }
        self.check("LLVM cannot optimize this kernel")
    }

    pub fn text(&self) -> String {
        // SAFETY: the module is live.
        unsafe { take_message(LLVMPrintModuleToString(self.module)) }
    }

    pub fn bitcode(&self) -> Vec<u8> {
        // SAFETY: the module is live.
        unsafe { take_bytes(llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer(self.module)) }
    }

    /// Works on a copy, since code generation changes the IR.
    pub fn generate(&self, output: Output) -> Result<Vec<u8>> {
        let kind = match output {
            Output::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
            Output::Object => LLVMCodeGenFileType::LLVMObjectFile,
        };
        // SAFETY: the buffer is read only on success, and copied before it is freed.
        unsafe {
            let (copy, mut message, mut buffer) = (LLVMCloneModule(self.module), null_mut(), null_mut());
            let failed =
                LLVMTargetMachineEmitToMemoryBuffer(self.machine.raw, copy, kind, &mut message, &mut buffer) != 0;
            LLVMDisposeModule(copy);
            if failed {
                return Err(Error::internal(take_message(message)));
            }
            let bytes = take_bytes(buffer);
            self.check("LLVM cannot generate code for this kernel").map(|()| bytes)
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the context frees the module with it.
        unsafe {
            LLVMDisposeBuilder(self.builder);
            LLVMContextDispose(self.context);
        }
    }
}
