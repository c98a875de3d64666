//! A stand-in for HIP whose card is the simulator, with this process's memory. `FAKE_WRONG_BIT` spoils what it gives back.

#![allow(non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]

use red_simulator::{Argument, Buffer, CodeObject, Kernel, Launch};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::{ptr, slice};

const LAUNCH_FAILURE: i32 = 719;
/// Where HIP 5 has `gcnArchName`.
const ARCH_NAME_OFFSET: usize = 396;

/// By address.
static MEMORY: Mutex<BTreeMap<u64, red_runtime::Buffer>> = Mutex::new(BTreeMap::new());

macro_rules! succeed {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() -> i32 {
            0
        }
    )*};
}

succeed!(hipInit, hipSetDevice, hipDeviceSynchronize, hipModuleUnload);

#[unsafe(no_mangle)]
pub extern "C" fn hipGetErrorString() -> *const c_char {
    c"the simulator refuses".as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetDeviceCount(count: &mut i32) -> i32 {
    *count = 1;
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetDeviceProperties(properties: &mut [u8; 792]) -> i32 {
    properties[ARCH_NAME_OFFSET..][..8].copy_from_slice(b"gfx1030\0");
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMalloc(address: &mut u64, size: usize) -> i32 {
    let buffer = red_runtime::Buffer::zeroed(size).unwrap();
    *address = buffer.as_ptr() as u64;
    MEMORY.lock().unwrap().insert(*address, buffer);
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn hipFree(address: u64) -> i32 {
    MEMORY.lock().unwrap().remove(&address).is_none().into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMemcpyHtoD(to: *mut u8, from: *const u8, size: usize) -> i32 {
    unsafe { ptr::copy(from, to, size) };
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMemcpyDtoH(to: *mut u8, from: *const u8, size: usize) -> i32 {
    let to = unsafe { slice::from_raw_parts_mut(to, size) };
    to.copy_from_slice(unsafe { slice::from_raw_parts(from, size) });
    if let Some(last) = to.last_mut().filter(|_| std::env::var_os("FAKE_WRONG_BIT").is_some()) {
        *last ^= 1;
    }
    0
}

/// HIP is not told the image's size. Its section headers end it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipModuleLoadData(module: &mut Option<&CodeObject>, image: *const u8) -> i32 {
    let field = |offset| unsafe { image.add(offset).cast::<u32>().read_unaligned() as usize };
    let size = field(0x28) + (field(0x3a) & 0xffff) * (field(0x3c) & 0xffff);
    *module = CodeObject::load(unsafe { slice::from_raw_parts(image, size) }).ok().map(|own| &*Box::leak(own.into()));
    module.is_none().into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipModuleGetFunction<'a>(
    function: &mut Option<&'a (&'a CodeObject, &'a Kernel)>,
    module: &'a CodeObject,
    name: *const c_char,
) -> i32 {
    let kernel = module.kernel(unsafe { CStr::from_ptr(name) }.to_str().ok());
    *function = kernel.ok().map(|kernel| &*Box::leak(Box::new((module, kernel))));
    function.is_none().into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipModuleLaunchKernel(
    &(module, kernel): &(&CodeObject, &Kernel),
    x: u32,
    y: u32,
    z: u32,
    threads: u32,
    _: u32,
    _: u32,
    shared: u32,
    _stream: usize,
    parameters: *const &u64,
) -> i32 {
    let mut launch = Launch::new([x, y, z], threads);
    (launch.dynamic_lds, launch.host_addresses) = (shared, true);
    let mut memory = MEMORY.lock().unwrap();
    let argument = |(&&bits, parameter): (&&u64, &red_simulator::Parameter)| match memory.range(..=bits).count() {
        after @ 1.. if parameter.is_pointer => {
            Argument::Inside { buffer: after - 1, offset: bits - memory.keys().nth(after - 1).unwrap() }
        }
        _ => Argument::Scalar(bits),
    };
    let words = unsafe { slice::from_raw_parts(parameters, kernel.parameters.len()) };
    let arguments: Vec<_> = words.iter().zip(&kernel.parameters).map(argument).collect();
    let mut buffers: Vec<_> = memory.values_mut().map(|bytes| Buffer { name: "a buffer", bytes }).collect();
    let outcome = module.run(kernel, &launch, &arguments, &mut buffers, &mut std::io::stdout());
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(LAUNCH_FAILURE, |_| 0)
}
