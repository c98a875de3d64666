//! Launches on a real card, through HIP or the CUDA driver. Both are loaded when first needed, so one binary serves
//! machines with either or neither.

mod cuda;
mod hip;

use crate::{Argument, Arguments, Error, Grid, LaunchInfo, Result, bail};
use libloading::Library;
use std::ffi::{CStr, CString, OsString, c_char, c_void};

/// Runs `code`, an AMD code object or PTX as `info` says, on the first card, and copies the buffers back.
///
/// # Safety
/// `arguments` must be those that the kernel takes: the driver reads as many as the code declares.
pub unsafe fn launch(code: &[u8], info: &LaunchInfo, grid: Grid, arguments: &mut Arguments) -> Result<()> {
    let Ok(name) = CString::new(&*info.name) else { bail!("the kernel's name has a NUL in it") };
    let launch = Launch { code, name: &name, grid, threads: info.threads(), shared: info.shared };
    let target = info.target.name();
    if info.target.backend == "hip" {
        let advice = format!("add --simulate to run the code for {target} without a card");
        run(&hip::Hip::open().map_err(|error| Error::new(format!("{error}; {advice}")))?, &launch, arguments)
    } else {
        let advice = "without a card, use --target cpu, or a gfx target with --simulate";
        run(&cuda::Cuda::open().map_err(|error| Error::new(format!("{error}; {advice}")))?, &launch, arguments)
    }
}

pub fn has_amd_card() -> bool {
    hip::Hip::open().is_ok()
}

struct Launch<'a> {
    code: &'a [u8],
    name: &'a CStr,
    grid: Grid,
    threads: u32,
    shared: u32,
}

/// What HIP and the CUDA driver both offer. Addresses are those that `allocate` gave.
trait Driver {
    fn allocate(&self, size: usize) -> Result<u64>;
    fn free(&self, address: u64);
    fn upload(&self, address: u64, bytes: &[u8]) -> Result<()>;
    fn download(&self, bytes: &mut [u8], address: u64) -> Result<()>;
    /// Loads the code, runs it, and waits for it. Each parameter points at one argument's bytes.
    fn execute(&self, launch: &Launch<'_>, parameters: &mut [*mut c_void]) -> Result<()>;
}

fn run(driver: &impl Driver, launch: &Launch<'_>, arguments: &mut Arguments) -> Result<()> {
    if launch.grid.is_empty() {
        return Ok(());
    }
    let mut addresses = Vec::new();
    let outcome = (|| {
        for named in &arguments.arrays {
            // An empty buffer still gets an address of its own.
            let address = driver.allocate(named.array.data.len().max(1))?;
            addresses.push(address);
            driver.upload(address, &named.array.data)?;
        }
        let bits = |value: &Argument| match *value {
            Argument::Buffer(number) => addresses[number],
            Argument::Scalar { bits, .. } => bits,
        };
        // Triton's convention ends with two scratch pointers. A narrow scalar is the first bytes of its slot.
        let mut slots: Vec<u64> = arguments.values.iter().map(bits).chain([0, 0]).collect();
        let mut parameters: Vec<_> = slots.iter_mut().map(|slot| std::ptr::from_mut(slot).cast()).collect();
        driver.execute(launch, &mut parameters)?;
        let mut buffers = arguments.arrays.iter_mut().zip(&addresses);
        buffers.try_for_each(|(named, &address)| driver.download(&mut named.array.data, address))
    })();
    addresses.into_iter().for_each(|address| driver.free(address));
    outcome
}

/// Opens the library that the environment variable names, or else the first of `names` that loads.
/// It stays loaded, since drivers start threads of their own.
fn open_library(what: &str, variable: &str, names: &[OsString]) -> Result<&'static Library> {
    let chosen = std::env::var_os(variable);
    let mut first_failure = None;
    for name in if chosen.is_some() { chosen.as_slice() } else { names } {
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
unsafe fn driver_text(text: *const c_char) -> String {
    if text.is_null() { "unknown error".into() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into() }
}

/// Declares a struct of a library's functions, and `load`, which finds them by name.
macro_rules! functions {
    ($name:ident { $(fn $function:ident($($parameter:ty),*) -> $result:ty;)* }) => {
        #[allow(non_snake_case)]
        pub(super) struct $name {
            $($function: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl $name {
            fn load(library: &'static libloading::Library) -> $crate::Result<Self> {
                // SAFETY: the types are those of the vendor's header, which a test compares them with.
                Ok(Self { $($function: *unsafe { library.get(stringify!($function).as_bytes()) }
                    .map_err(|failure| $crate::Error::new(failure.to_string()))?,)* })
            }
        }
    };
}
use functions;

/// Calls one of a driver's functions, and turns its status into a `Result` that names it.
macro_rules! call {
    ($driver:ident.$function:ident($($argument:expr),* $(,)?)) => {
        $driver.check(stringify!($function), ($driver.$function)($($argument),*))
    };
}
use call;
