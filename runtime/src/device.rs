//! Launches on a real card, through HIP or the CUDA driver. Both are loaded when first needed, so one binary serves
//! machines with either or neither.

mod driver;

use crate::{Argument, Arguments, Error, Grid, LaunchInfo, LaunchTarget, Result, bail};
use driver::Driver;

/// Runs `code`, an AMD code object or PTX as `info` says, on the first card, and copies the buffers back.
///
/// # Safety
/// `arguments` must be those that the kernel takes: the driver reads as many as the code declares.
pub unsafe fn launch(code: &[u8], info: &LaunchInfo, grid: Grid, arguments: &mut Arguments) -> Result<()> {
    if info.scratch_per_program() != 0 {
        bail!("kernels that need global scratch memory cannot be launched");
    }
    let (threads, shared, cooperative) = (info.threads(), info.shared, info.is_cooperative());
    let slot = |value: &Argument| match *value {
        Argument::Buffer(number) => Slot { buffer: Some(number), bits: 0 },
        Argument::Scalar { bits, .. } => Slot { buffer: None, bits },
    };
    let slots: Vec<_> = arguments.values.iter().map(slot).collect();
    let mut buffers: Vec<_> = arguments.arrays.iter_mut().map(|named| &mut *named.array.data).collect();
    let dispatch = Dispatch { entry: &info.name, grid, threads, shared, cooperative };
    unsafe { Card::open(&info.target)?.run(code, &[dispatch], &mut buffers, &slots) }
}

pub fn has_amd_card() -> bool {
    Driver::hip().is_ok()
}

/// What a driver says of its first card.
#[doc(hidden)]
pub struct Identity {
    /// As `--target` takes it, if the driver tells.
    pub chip: Option<String>,
    pub description: String,
}

/// Without a vendor, AMD's card comes first.
#[doc(hidden)]
pub fn identify(is_amd: Option<bool>) -> Result<Identity> {
    let either =
        || Driver::hip().or_else(|amd| Driver::cuda().map_err(|nvidia| Error::new(format!("{amd}; {nvidia}"))));
    Ok(is_amd.map_or_else(either, |is_amd| if is_amd { Driver::hip() } else { Driver::cuda() })?.identify())
}

/// One launch of one function.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    pub entry: &'a str,
    pub grid: Grid,
    pub threads: u32,
    pub shared: u32,
    pub cooperative: bool,
}

/// An argument: its bits, which are added to the address of its buffer if it has one.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Slot {
    pub buffer: Option<usize>,
    pub bits: u64,
}

/// The first card of one vendor.
#[doc(hidden)]
pub struct Card(Driver);

impl Card {
    pub fn open(target: &LaunchTarget) -> Result<Self> {
        let (driver, advice) = match &*target.backend {
            "hip" => (Driver::hip(), format!("add --simulate to run the code for {} without a card", target.name())),
            _ => (Driver::cuda(), "without a card, use --target cpu, or a gfx target with --simulate".to_owned()),
        };
        driver.map(Self).map_err(|error| Error::new(format!("{error}; {advice}")))
    }

    /// Copies the buffers to the card, runs each dispatch in turn, and copies them back.
    ///
    /// # Safety
    /// `slots` must be those that each function takes: the driver reads as many as the code declares.
    pub unsafe fn run(
        &self,
        code: &[u8],
        dispatches: &[Dispatch<'_>],
        buffers: &mut [&mut [u8]],
        slots: &[Slot],
    ) -> Result<()> {
        if dispatches.iter().all(|dispatch| dispatch.grid.is_empty()) {
            return Ok(());
        }
        let (driver, mut addresses) = (&self.0, Vec::new());
        let outcome = (|| {
            for bytes in &*buffers {
                // An empty buffer still gets an address of its own.
                let address = driver.allocate(bytes.len().max(1))?;
                addresses.push(address);
                driver.upload(address, bytes)?;
            }
            let bits = |slot: &Slot| slot.buffer.map_or(0, |number| addresses[number]).wrapping_add(slot.bits);
            // Triton's convention ends with two scratch pointers. A narrow scalar is the first bytes of its word.
            let mut words: Vec<u64> = slots.iter().map(bits).chain([0, 0]).collect();
            let mut parameters: Vec<_> = words.iter_mut().map(|word| std::ptr::from_mut(word).cast()).collect();
            for dispatch in dispatches {
                unsafe { driver.execute(code, dispatch, parameters.as_mut_ptr()) }?;
            }
            buffers.iter_mut().zip(&addresses).try_for_each(|(bytes, &address)| driver.download(bytes, address))
        })();
        addresses.into_iter().for_each(|address| driver.free(address));
        outcome
    }
}
