//! Passes written in Rust that MLIR knows by name, and any pass added by name.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use melior::StringRef;
use melior::ir::OperationRef;
use melior::ir::operation::OperationLike;
use melior::pass::{Pass, PassManager};
use mlir_sys::{MlirOperation, MlirPass, MlirPassManager, MlirStringRef};

type Complain = unsafe extern "C" fn(MlirStringRef, *mut c_void);

/// A pass on a `builtin.module`.
pub struct NamedPass {
    pub name: &'static str,
    pub description: &'static str,
    /// The dialects that the pass may create, with commas between them.
    pub dialects: &'static str,
    pub check_options: fn(options: &str) -> Result<(), String>,
    /// Says whether it succeeded, having emitted a diagnostic if not.
    pub run: fn(options: &str, module: OperationRef<'_, '_>) -> bool,
}

/// Mirrors the struct of this name in shim/Support.cpp.
#[repr(C)]
struct PassDefinition {
    name: MlirStringRef,
    description: MlirStringRef,
    dialects: MlirStringRef,
    rust: *const c_void,
    check_options: unsafe extern "C" fn(*const c_void, MlirStringRef, Complain, *mut c_void) -> bool,
    run: unsafe extern "C" fn(*const c_void, MlirStringRef, MlirOperation) -> bool,
}

unsafe extern "C" {
    fn redRegisterPass(definition: PassDefinition);
    fn redCreatePass(definition: PassDefinition, options: MlirStringRef) -> MlirPass;
    fn redIsPass(name: MlirStringRef) -> bool;
    fn redAddPass(
        manager: MlirPassManager,
        name: MlirStringRef,
        options: MlirStringRef,
        complain: Complain,
        complaint: *mut c_void,
    ) -> bool;
}

impl NamedPass {
    /// Makes the pass known to pipelines in this process. MLIR's registry has no lock, so the caller needs one.
    pub fn register(&'static self) {
        // SAFETY: the definition borrows only static data.
        unsafe { redRegisterPass(self.definition()) }
    }

    /// The pass, or `None` if it does not take these options.
    pub fn create(&'static self, options: &str) -> Option<Pass> {
        // SAFETY: the definition borrows only static data, and the shim copies the options.
        unsafe {
            let pass = redCreatePass(self.definition(), raw(options));
            (!pass.ptr.is_null()).then(|| Pass::from_raw(pass))
        }
    }

    fn definition(&'static self) -> PassDefinition {
        PassDefinition {
            name: raw(self.name),
            description: raw(self.description),
            dialects: raw(self.dialects),
            rust: std::ptr::from_ref(self).cast(),
            check_options,
            run,
        }
    }
}

/// Whether a pass or a pipeline of this name is registered.
pub fn is_registered(name: &str) -> bool {
    // SAFETY: the name outlives the call.
    unsafe { redIsPass(raw(name)) }
}

/// Adds a registered pass as `mlir-opt --name=options` does. An error holds MLIR's complaint, which may be empty.
pub fn add_by_name(manager: &PassManager<'_>, name: &str, options: &str) -> Result<(), String> {
    let mut complaint = String::new();
    // SAFETY: all arguments outlive the call, and `append` gets the string that it expects.
    let added = unsafe { redAddPass(manager.to_raw(), raw(name), raw(options), append, (&raw mut complaint).cast()) };
    if added { Ok(()) } else { Err(complaint) }
}

/// An `MlirStringCallback` that appends to a `String`.
///
/// # Safety
///
/// `whole` must point to a `String` that nothing else is using.
pub unsafe extern "C" fn append(part: MlirStringRef, whole: *mut c_void) {
    unsafe { (*whole.cast::<String>()).push_str(&text(part)) }
}

fn raw(text: &str) -> MlirStringRef {
    StringRef::new(text).to_raw()
}

unsafe fn text(raw: MlirStringRef) -> String {
    if raw.length == 0 {
        return String::new();
    }
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(raw.data.cast(), raw.length) }).into_owned()
}

unsafe extern "C" fn check_options(
    pass: *const c_void,
    options: MlirStringRef,
    complain: Complain,
    complaint: *mut c_void,
) -> bool {
    // SAFETY: the shim hands back the pointer from `definition`.
    unsafe {
        let checked = ((*pass.cast::<NamedPass>()).check_options)(&text(options));
        checked.map_err(|message| complain(raw(&message), complaint)).is_ok()
    }
}

unsafe extern "C" fn run(pass: *const c_void, options: MlirStringRef, module: MlirOperation) -> bool {
    // SAFETY: the shim hands back the pointer from `definition`, and the module outlives the pass.
    let (pass, options, module) =
        unsafe { (&*pass.cast::<NamedPass>(), text(options), OperationRef::from_raw(module)) };
    // A panic cannot unwind through MLIR, and would end the caller's process.
    catch_unwind(AssertUnwindSafe(|| (pass.run)(&options, module))).unwrap_or_else(|_| {
        crate::parse::emit_error(module.location(), &format!("internal error in {}", pass.name));
        false
    })
}
