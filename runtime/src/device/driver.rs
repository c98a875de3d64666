//! HIP's module API and the CUDA driver API, as `hip/hip_runtime_api.h` and `cuda.h` declare them. HIP mirrors CUDA,
//! so most functions differ only in name. The `_v2` names are those that `cuda.h`'s macros choose.

use super::{Dispatch, Identity};
use crate::{Error, Result, bail};
use libloading::Library;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

type Handle = *mut c_void;

const CU_JIT_ERROR_LOG_BUFFER: c_int = 5;
const CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;
const CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
/// Its major and its minor number.
const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY: [c_int; 2] = [75, 76];
/// The length of the name with which `hipDeviceProp_t` starts.
const NAME_BYTES: usize = 256;
/// Along y and z.
const CUDA_GRID_LIMIT: u32 = 65535;

/// A vendor's library, set to its first card.
pub struct Driver {
    /// It stays loaded, since drivers start threads of their own.
    library: &'static Library,
    is_hip: bool,
}

/// Calls a function that returns a status, by its name or by HIP's and CUDA's names. It is looked up only now, since an
/// older driver lacks some that few launches need. A test compiles stand-ins for all against the vendors' headers.
macro_rules! call {
    ($driver:ident, $hip:ident $(| $cuda:ident)?, $($argument:expr => $ty:ty),*) => {{
        let names = [stringify!($hip), $(stringify!($cuda))?];
        let name = names[if $driver.is_hip { 0 } else { names.len() - 1 }];
        let function = $driver.function::<unsafe extern "C" fn($($ty),*) -> c_int>(name);
        function.and_then(|function| $driver.check(name, function($($argument),*)))
    }};
}

// SAFETY, for each call: the types are those of the header, and host pointers come from references that outlive it.
impl Driver {
    pub fn hip() -> Result<Self> {
        // An empty folder leaves the search to the loader.
        let chosen = std::env::var_os("ROCM_PATH").map(|root| Path::new(&root).join("lib"));
        let folders = chosen.into_iter().chain(["", "/opt/rocm/lib"].map(PathBuf::from));
        let in_folder = |folder: PathBuf| ["", ".7", ".6", ".5"].map(|end| folder.join(format!("libamdhip64.so{end}")));
        let hip =
            Self { library: open("HIP", "RED_HIP_LIBRARY", folders.flat_map(in_folder).collect())?, is_hip: true };
        let mut count = 0;
        unsafe {
            let found =
                call!(hip, hipInit, 0 => c_uint).and_then(|()| call!(hip, hipGetDeviceCount, &mut count => *mut c_int));
            found.map_err(|error| error.about("HIP finds no AMD card"))?;
            if count == 0 {
                bail!("HIP finds no AMD card");
            }
            call!(hip, hipSetDevice, 0 => c_int)?;
        }
        Ok(hip)
    }

    /// The card's primary context is kept until the process ends, so that later launches find it ready.
    pub fn cuda() -> Result<Self> {
        let names = vec!["libcuda.so.1".into(), "libcuda.so".into()];
        let cuda = Self { library: open("the CUDA driver", "RED_CUDA_LIBRARY", names)?, is_hip: false };
        let (mut device, mut context) = (0, null_mut());
        unsafe {
            let found = call!(cuda, cuInit, 0 => c_uint)
                .and_then(|()| call!(cuda, cuDeviceGet, &mut device => *mut c_int, 0 => c_int));
            found.map_err(|error| error.about("the CUDA driver finds no NVIDIA card"))?;
            call!(cuda, cuDevicePrimaryCtxRetain, &mut context => *mut Handle, device => c_int)?;
            call!(cuda, cuCtxSetCurrent, context => Handle)?;
        }
        Ok(cuda)
    }

    /// What the driver will not tell is left out.
    pub fn identify(&self) -> Identity {
        let (mut name, mut version) = ([0 as c_char; NAME_BYTES + 1], 0);
        let name = unsafe {
            _ = call!(self, hipDeviceGetName | cuDeviceGetName,
                name.as_mut_ptr() => *mut c_char, NAME_BYTES as c_int => c_int, 0 => c_int);
            _ = call!(self, hipRuntimeGetVersion | cuDriverGetVersion, &mut version => *mut c_int);
            text(name.as_ptr())
        };
        let (vendor, id) = if self.is_hip { ("HIP", self.target_id()) } else { ("CUDA", self.capability()) };
        let description = format!("{name} ({}), {vendor} {version}", id.as_deref().unwrap_or("chip unknown"));
        Identity { chip: id.and_then(|id| Some(id.split(':').next()?.to_owned())), description }
    }

    /// `gcnArchName` has moved between releases of HIP, so it is found by how it starts.
    fn target_id(&self) -> Option<String> {
        // Several times the size of either release's structure.
        let mut words = [0_u64; 1024];
        let properties = words.as_mut_ptr();
        let newer = unsafe { call!(self, hipGetDevicePropertiesR0600, properties => *mut u64, 0 => c_int) };
        newer.or_else(|_| unsafe { call!(self, hipGetDeviceProperties, properties => *mut u64, 0 => c_int) }).ok()?;
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_ne_bytes()).skip(NAME_BYTES).collect();
        let is_id = |id: &&str| id.bytes().all(|byte| byte.is_ascii_graphic());
        let starts = (0..bytes.len()).filter(|&start| bytes[start..].starts_with(b"gfx"));
        let mut ids = starts.filter_map(|start| CStr::from_bytes_until_nul(&bytes[start..]).ok()?.to_str().ok());
        ids.rfind(is_id).map(str::to_owned)
    }

    fn capability(&self) -> Option<String> {
        let [major, minor] = CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY.map(|attribute| {
            let mut value = 0;
            let asked =
                unsafe { call!(self, cuDeviceGetAttribute, &mut value => *mut c_int, attribute => c_int, 0 => c_int) };
            asked.ok().map(|()| value)
        });
        Some(format!("sm_{}{}", major?, minor?))
    }

    pub fn allocate(&self, size: usize) -> Result<u64> {
        let mut address = 0;
        unsafe { call!(self, hipMalloc | cuMemAlloc_v2, &mut address => *mut u64, size => usize) }.map(|()| address)
    }

    pub fn free(&self, address: u64) {
        let _ = unsafe { call!(self, hipFree | cuMemFree_v2, address => u64) };
    }

    pub fn upload(&self, to: u64, bytes: &[u8]) -> Result<()> {
        let (from, size) = (bytes.as_ptr(), bytes.len());
        unsafe { call!(self, hipMemcpyHtoD | cuMemcpyHtoD_v2, to => u64, from => *const u8, size => usize) }
    }

    pub fn download(&self, bytes: &mut [u8], from: u64) -> Result<()> {
        let (size, to) = (bytes.len(), bytes.as_mut_ptr());
        unsafe { call!(self, hipMemcpyDtoH | cuMemcpyDtoH_v2, to => *mut u8, from => u64, size => usize) }
    }

    /// Loads the code, runs it, and waits for it.
    ///
    /// # Safety
    /// Each parameter points at the bytes of one of the function's arguments.
    pub unsafe fn execute(&self, code: &[u8], dispatch: &Dispatch<'_>, parameters: *mut Handle) -> Result<()> {
        let &Dispatch { entry, grid, threads, shared, cooperative } = dispatch;
        let Ok(name) = CString::new(entry) else { bail!("the kernel's name has a NUL in it") };
        let [x, y, z] = grid.counts();
        if self.is_hip && x.checked_mul(threads).is_none() {
            bail!("{x} programs of {threads} threads are past HIP's limit of {} threads along an axis", u32::MAX);
        } else if !self.is_hip && y.max(z) > CUDA_GRID_LIMIT {
            bail!("the grid has {} programs along y or z, past CUDA's limit of {CUDA_GRID_LIMIT}", y.max(z));
        }
        let (module, mut function) = (self.load_module(code)?, null_mut());
        let outcome = (|| unsafe {
            call!(self, hipModuleGetFunction | cuModuleGetFunction,
                &mut function => *mut Handle, module => Handle, name.as_ptr() => *const c_char)?;
            if !self.is_hip && shared > 0 {
                // Without this a launch may ask for only 48 KiB.
                let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                call!(self, cuFuncSetAttribute, function => Handle, attribute => c_int, shared as c_int => c_int)?;
            }
            if cooperative {
                call!(self, hipModuleLaunchCooperativeKernel | cuLaunchCooperativeKernel,
                    function => Handle, x => c_uint, y => c_uint, z => c_uint, threads => c_uint, 1 => c_uint,
                    1 => c_uint, shared => c_uint, null_mut() => Handle, parameters => *mut Handle)?;
            } else {
                call!(self, hipModuleLaunchKernel | cuLaunchKernel,
                    function => Handle, x => c_uint, y => c_uint, z => c_uint, threads => c_uint, 1 => c_uint,
                    1 => c_uint, shared => c_uint, null_mut() => Handle, parameters => *mut Handle, null_mut() => Handle)?;
            }
            call!(self, hipDeviceSynchronize | cuCtxSynchronize,)
        })();
        let _ = unsafe { call!(self, hipModuleUnload | cuModuleUnload, module => Handle) };
        outcome
    }

    fn load_module(&self, code: &[u8]) -> Result<Handle> {
        // PTX is a C string. The driver is told of all of the log but its last NUL.
        let (code, mut module, mut log) = ([code, &[0]].concat(), null_mut(), [0 as c_char; 8192]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), (log.len() - 1) as Handle];
        unsafe {
            if self.is_hip {
                call!(self, hipModuleLoadData, &mut module => *mut Handle, code.as_ptr() => *const u8)
                    .map_err(|error| error.about("the card does not take this code; is --target its chip?"))?;
            } else {
                call!(self, cuModuleLoadDataEx, &mut module => *mut Handle, code.as_ptr() => *const u8, 2 => c_uint,
                    options.as_mut_ptr() => *mut c_int, values.as_mut_ptr() => *mut Handle)
                .map_err(|error| Error::new(format!("{error}\n{}", text(log.as_ptr())).trim_end()))?;
            }
        }
        Ok(module)
    }

    /// # Safety
    /// `F` is the function's type.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        unsafe { self.library.get(name.as_bytes()) }.map(|symbol| *symbol).map_err(|why| Error::new(why.to_string()))
    }

    fn check(&self, function: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: each gives a static string, or CUDA null for a status that it does not know.
        let meaning = unsafe {
            let mut meaning = null();
            if self.is_hip {
                meaning = self.function::<unsafe extern "C" fn(c_int) -> *const c_char>("hipGetErrorString")?(status);
            } else {
                let describe: unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int =
                    self.function("cuGetErrorString")?;
                describe(status, &mut meaning);
            }
            text(meaning)
        };
        bail!("{function} failed: {meaning} ({status})")
    }
}

/// Opens the library that the environment variable names, or else the first of `names` that loads.
fn open(what: &str, variable: &str, names: Vec<PathBuf>) -> Result<&'static Library> {
    let mut first_failure = None;
    for name in std::env::var_os(variable).map_or(names, |chosen| vec![chosen.into()]) {
        // SAFETY: a vendor's driver library, whose initialisers are trusted as its calls are.
        match unsafe { Library::new(name) } {
            Ok(library) => return Ok(Box::leak(Box::new(library))),
            Err(failure) => first_failure = first_failure.or(Some(failure.to_string())),
        }
    }
    bail!("cannot load {what} ({})", first_failure.unwrap_or_default())
}

/// # Safety
/// `text` is null or a C string.
unsafe fn text(text: *const c_char) -> String {
    if text.is_null() { "unknown error".into() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into() }
}
