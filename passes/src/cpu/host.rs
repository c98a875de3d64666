//! Runs compiled programs, and serves the calls that they make: irregular accesses, faults and prints.

use std::cell::RefCell;
use std::fmt::Write as _;
use std::io::Write as _;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use super::object::Needs;
use crate::error::{Error, ErrorKind, Origin, Position, Result};
use crate::scalar::Element;
use crate::tile::{NumberStyle, PrintPiece};

/// Goes up with any change to `Entry`, `Argument`, `Needs`, a function that compiled code calls, or the stored form.
pub(super) const INTERFACE_VERSION: u32 = 1;

// The names by which compiled code calls the functions below. The copiers are for elements of 1, 2, 4 and 8 bytes.
pub(super) const CHECK: &str = "red_check";
pub(super) const IN_ARGUMENTS: &str = "red_in_arguments";
pub(super) const ASSERTION_FAILED: &str = "red_assertion_failed";
pub(super) const PRINT: &str = "red_print";
pub(super) const LOAD_LANES: [&str; 4] = ["red_load_8", "red_load_16", "red_load_32", "red_load_64"];
pub(super) const STORE_LANES: [&str; 4] = ["red_store_8", "red_store_16", "red_store_32", "red_store_64"];

pub(super) fn address(name: &str) -> Option<*const ()> {
    fn copiers<const STORE: bool>() -> [*const (); 4] {
        [
            copy_lanes::<u8, STORE> as _,
            copy_lanes::<u16, STORE> as _,
            copy_lanes::<u32, STORE> as _,
            copy_lanes::<u64, STORE> as _,
        ]
    }
    let names = [[CHECK, IN_ARGUMENTS, ASSERTION_FAILED, PRINT], LOAD_LANES, STORE_LANES].concat();
    let addresses =
        [[check as _, in_arguments as _, assertion_failed as _, print as _], copiers::<false>(), copiers::<true>()];
    Some(addresses.concat()[names.iter().position(|&known| known == name)?])
}

/// Runs one program. It takes the frame, the scratch memory, the arguments, the program counts and then ids, and the
/// flag that tells it to stop waiting. It returns 0 if it stopped early.
pub(super) type Entry =
    unsafe extern "C" fn(*mut Frame, *mut u8, *const Argument, *const [u32; 6], *const AtomicBool) -> u32;

/// One argument of a launch. Compiled code reads the first three fields.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Argument {
    bits: u64,
    start: u64,
    size: u64,
    unchecked: bool,
}

impl Argument {
    /// A scalar, from its zero-extended bits.
    pub fn scalar(bits: u64) -> Self {
        Self { bits, start: 0, size: 0, unchecked: false }
    }

    /// A pointer, through which the kernel may touch the addresses in `allocation`.
    pub fn buffer(address: u64, allocation: Range<u64>) -> Self {
        let size = allocation.end.saturating_sub(allocation.start);
        Self { bits: address, start: allocation.start, size, unchecked: false }
    }

    /// A pointer into memory of unknown size.
    pub fn unchecked(address: u64) -> Self {
        Self { bits: address, start: 0, size: 0, unchecked: true }
    }

    pub(super) fn may_overlap(&self, other: &Self) -> bool {
        let meet = self.start < other.start + other.size && other.start < self.start + self.size;
        meet || self.unchecked || other.unchecked
    }

    fn holds(&self, address: u64, bytes: u64) -> bool {
        self.size >= bytes && address.wrapping_sub(self.start) <= self.size - bytes
    }
}

/// Where a pointer may lead when its argument is not known, as with one loaded from memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RawAddresses {
    InArguments,
    Anywhere,
}

/// An op that may call the host. Users' text stays here, and never enters the code.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Site {
    /// The file, line and column in the input, and in Python.
    positions: [Option<(String, u32, u32)>; 2],
    kind: SiteKind,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum SiteKind {
    Access { what: String, buffer: Option<usize>, bytes: u64 },
    Assert(String),
    Print(Vec<PrintPiece<Element>>),
}

impl Site {
    pub fn new(origin: &Origin, kind: SiteKind) -> Self {
        let stored = |at: &Position| (at.file.to_string(), at.line, at.column);
        Self { positions: [&origin.input, &origin.python].map(|at| at.as_ref().map(stored)), kind }
    }

    fn origin(&self) -> Origin {
        let position = |(file, line, column): (String, _, _)| Position { file: file.into(), line, column };
        let [input, python] = self.positions.clone().map(|at| at.map(position));
        Origin { input, python }
    }
}

/// A kernel bound to its arguments. Several threads may run parts of it at once.
pub struct Launch<'a> {
    entry: Entry,
    needs: &'a Needs,
    arguments: &'a [Argument],
    grid: [u32; 3],
    raw_addresses: RawAddresses,
    /// Set at a fault, so that no program waits for ever on the one that stopped.
    failed: AtomicBool,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "only compiled code reads it")] [u8; 64]);

thread_local! {
    static SCRATCH: RefCell<Vec<CacheLine>> = const { RefCell::new(Vec::new()) };
}

impl<'a> Launch<'a> {
    pub(super) fn new(
        entry: Entry,
        needs: &'a Needs,
        arguments: &'a [Argument],
        grid: [u32; 3],
        raw: RawAddresses,
    ) -> Self {
        Self { entry, needs, arguments, grid, raw_addresses: raw, failed: AtomicBool::new(false) }
    }

    /// Runs these programs in order, counted with x varying fastest. A program that waits in a `while` loop gives up
    /// quietly once another has failed.
    pub fn run(&self, programs: Range<u64>) -> Result<()> {
        let [x, y, z] = self.grid;
        if programs.is_empty() || self.grid.contains(&0) {
            return Ok(());
        }
        let outcome = SCRATCH.with_borrow_mut(|scratch| {
            let lines = self.needs.scratch_bytes.div_ceil(size_of::<CacheLine>());
            if let Some(more @ 1..) = lines.checked_sub(scratch.len()) {
                let refusal = |_| Error::new(ErrorKind::Limit, "there is not enough memory for the kernel's tiles");
                scratch.try_reserve_exact(more).map_err(refusal)?;
                scratch.resize(lines, CacheLine([0; 64]));
            }
            let (row, column) = (programs.start / u64::from(x), programs.start % u64::from(x));
            let mut id = [column as u32, (row % u64::from(y)) as u32, (row / u64::from(y)) as u32];
            let mut frame = Frame { launch: self, id, fault: None };
            for _ in programs {
                frame.id = id;
                let (memory, place) = (scratch.as_mut_ptr().cast(), [x, y, z, id[0], id[1], id[2]]);
                // SAFETY: the scratch is as large as the code needs, and the launch's maker vouched for the arguments.
                if unsafe { (self.entry)(&mut frame, memory, self.arguments.as_ptr(), &place, &self.failed) } == 0 {
                    self.failed.store(true, Ordering::Relaxed);
                    return frame.fault.map_or(Ok(()), Err);
                }
                id = match id {
                    [i, j, k] if i + 1 < x => [i + 1, j, k],
                    [_, j, k] if j + 1 < y => [0, j + 1, k],
                    [_, _, k] => [0, 0, k + 1],
                };
            }
            Ok(())
        });
        super::streaming::finish();
        outcome
    }
}

/// The running program, as its calls to the host see it.
pub(super) struct Frame<'a> {
    launch: &'a Launch<'a>,
    id: [u32; 3],
    fault: Option<Error>,
}

impl<'a> Frame<'a> {
    fn site(&self, site: u64) -> &'a Site {
        &self.launch.needs.sites[site as usize]
    }

    fn fail(&mut self, site: u64, message: &str) {
        let [x, y, z] = self.id;
        let error = Error::invalid(format!("{message}, in program ({x}, {y}, {z})"));
        self.fault = Some(error.at(&self.site(site).origin()));
    }

    fn permits(&self, buffer: Option<usize>, address: u64, bytes: u64) -> bool {
        let Launch { arguments, raw_addresses, .. } = self.launch;
        let fits = |argument: &Argument| argument.holds(address, bytes) || (argument.unchecked && address != 0);
        match buffer {
            Some(buffer) => fits(&arguments[buffer]),
            None => (*raw_addresses == RawAddresses::Anywhere && address != 0) || arguments.iter().any(fits),
        }
    }

    /// Calls `access` with each live lane and its address, up to the first that is out of bounds.
    fn each_lane(&mut self, site: u64, addresses: &[u64], mut live: u64, mut access: impl FnMut(usize, u64)) -> u32 {
        let SiteKind::Access { ref what, buffer, bytes } = self.site(site).kind else { return 0 };
        let own = buffer.map_or(Argument::scalar(0), |buffer| self.launch.arguments[buffer]);
        while live != 0 {
            let lane = live.trailing_zeros() as usize;
            let address = addresses[lane];
            if !own.holds(address, bytes) && !self.permits(buffer, address, bytes) {
                self.fail(site, &format!("{what} out of bounds: {}", self.describe(buffer, address, bytes)));
                return 0;
            }
            access(lane, address);
            live &= live - 1;
        }
        1
    }

    fn describe(&self, buffer: Option<usize>, address: u64, bytes: u64) -> String {
        let Some(buffer) = buffer else { return format!("address {address:#x} is in no argument") };
        let Argument { bits, start, size, .. } = self.launch.arguments[buffer];
        let element = |address: u64| (address.wrapping_sub(bits) as i64).div_euclid(bytes as i64);
        let extent = match element(start) {
            0 => format!("has {} elements", size / bytes),
            first => format!("reaches from element {first} to {}", element(start + size) - 1),
        };
        format!("element {} of argument {buffer}, which {extent}", element(address))
    }
}

/// The number of lanes up to the last live one.
fn span(live: u64) -> usize {
    (u64::BITS - live.leading_zeros()) as usize
}

/// Copies each live lane from its address to `lanes`, or with `STORE` the other way. Returns 0 at a fault.
unsafe extern "C" fn copy_lanes<T, const STORE: bool>(
    frame: &mut Frame,
    site: u64,
    addresses: *const u64,
    live: u64,
    lanes: *mut T,
) -> u32 {
    // SAFETY: compiled code passes an address and an element for each lane.
    let addresses = unsafe { std::slice::from_raw_parts(addresses, span(live)) };
    frame.each_lane(site, addresses, live, |lane, address| {
        // SAFETY: as above, and the address has been checked.
        unsafe {
            let (memory, lane) = (address as *mut T, lanes.add(lane));
            if STORE { memory.write_unaligned(lane.read()) } else { lane.write(memory.read_unaligned()) }
        }
    })
}

/// Decides on one element that is not plainly in its buffer. Returns 0 at a fault.
extern "C" fn check(frame: &mut Frame, site: u64, address: u64) -> u32 {
    frame.each_lane(site, &[address], 1, |_, _| {})
}

/// Whether these bytes all lie in some one buffer.
extern "C" fn in_arguments(frame: &mut Frame, address: u64, bytes: u64) -> u32 {
    frame.launch.arguments.iter().any(|argument| argument.holds(address, bytes)).into()
}

extern "C" fn assertion_failed(frame: &mut Frame, site: u64) -> u32 {
    if let SiteKind::Assert(message) = &frame.site(site).kind {
        frame.fail(site, &format!("assertion failed: {}", message.trim_end()));
    }
    0
}

/// Prints the site's pieces, given the zero-extended bits of its numbers.
unsafe extern "C" fn print(frame: &mut Frame, site: u64, numbers: *const u64) -> u32 {
    let SiteKind::Print(pieces) = &frame.site(site).kind else { return 1 };
    let mut line = String::new();
    let mut next = 0;
    for piece in pieces {
        match *piece {
            PrintPiece::Text(ref text) => line.push_str(text),
            PrintPiece::Number(element, style) => {
                // SAFETY: compiled code stored one word for each number.
                write_number(&mut line, element, style, unsafe { numbers.add(next).read() });
                next += 1;
            }
        }
    }
    let mut out = std::io::stdout().lock();
    // A closed pipe is no reason to lose the launch's results.
    let _ = out.write_all(line.as_bytes()).and_then(|()| out.flush());
    1
}

/// Writes a number as a GPU's `printf` does.
fn write_number(line: &mut String, element: Element, style: NumberStyle, bits: u64) {
    let float = element.is_float().then(|| element.decode(bits));
    let _ = match (style, float) {
        (NumberStyle::Hex, _) => write!(line, "{bits:0digits$x}", digits = element.bits().div_ceil(4) as usize),
        (_, Some(float)) if float.is_nan() => write!(line, "nan"),
        (_, Some(float)) => write!(line, "{float:.6}"),
        (NumberStyle::Plain, None) if element != Element::I1 => write!(line, "{}", element.signed(bits)),
        (NumberStyle::Unsigned { width }, None) => write!(line, "{bits:0$}", usize::from(width)),
        _ => write!(line, "{bits}"),
    };
}
