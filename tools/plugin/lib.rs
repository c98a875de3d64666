//! The entry points of `mlir-opt --load-dialect-plugin` and `--load-pass-plugin`.

use std::ffi::c_char;

use mlir_sys::MlirDialectRegistry;

/// `MLIR_PLUGIN_API_VERSION` in mlir/Tools/Plugins.
const API_VERSION: u32 = 1;

/// The layout of both `DialectPluginLibraryInfo` and `PassPluginLibraryInfo`.
#[repr(C)]
struct PluginInfo<Callback> {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: Callback,
}

fn info<Callback>(register: Callback) -> PluginInfo<Callback> {
    let version = concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast();
    PluginInfo { api_version: API_VERSION, name: c"red-opt".as_ptr(), version, register }
}

#[unsafe(no_mangle)]
extern "C" fn mlirGetDialectPluginInfo() -> PluginInfo<unsafe extern "C" fn(MlirDialectRegistry)> {
    // The callback's argument is a `DialectRegistry *`, which is all that the C API's handle holds.
    info(red_dialects::redRegisterDialects)
}

#[unsafe(no_mangle)]
extern "C" fn mlirGetPassPluginInfo() -> PluginInfo<extern "C" fn()> {
    extern "C" fn register() {
        red_passes::named::register();
    }
    info(register)
}
