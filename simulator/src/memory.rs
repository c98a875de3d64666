//! Global memory: a few regions, far apart, so that a stray address still tells which buffer it came from.

use crate::{Error, ErrorKind, Result};

const REGION_SHIFT: u32 = 36;
/// As many as have 48-bit addresses.
pub const REGION_LIMIT: usize = 4000;

// The regions that every launch has. The buffers follow them.
pub const IMAGE: usize = 0;
pub const KERNARG: usize = 1;
pub const DISPATCH_PACKET: usize = 2;
pub const HOSTCALL: usize = 3;
pub const FIRST_BUFFER: usize = 4;

pub const IMAGE_ADDRESS: u64 = address_of(IMAGE);
/// Flat addresses with these high halves are in LDS and in scratch memory.
pub const LDS_APERTURE: u64 = 1 << 48;
pub const SCRATCH_APERTURE: u64 = 2 << 48;

/// Each region begins 256 bytes under a multiple of 2^32, so code that drops a carry between address halves fails.
pub const fn address_of(region: usize) -> u64 {
    ((region as u64 + 2) << REGION_SHIFT) - 256
}

/// The region nearest to `address`, which need not exist.
pub fn region_of(address: u64) -> usize {
    (address.wrapping_add(1 << (REGION_SHIFT - 1)) >> REGION_SHIFT).wrapping_sub(2) as usize
}

pub struct Region<'a> {
    pub name: String,
    pub bytes: &'a mut [u8],
}

pub struct Memory<'a> {
    pub regions: Vec<Region<'a>>,
    /// How many writes have changed something.
    pub changes: u64,
}

impl Memory<'_> {
    /// The bytes of an access. It may be cut short if it ends within `granule` bytes, aligned, of the region's end:
    /// compilers widen loads and atomics that far, knowing that it cannot fault.
    #[inline]
    pub fn bytes(&mut self, address: u64, size: usize, granule: usize) -> Result<&mut [u8]> {
        let index = region_of(address);
        if let Some(region) = self.regions.get(index) {
            let (start, length) = (address.wrapping_sub(address_of(index)) as usize, region.bytes.len());
            if start < length && (start + size <= length || start + size <= length.next_multiple_of(granule)) {
                return Ok(&mut self.regions[index].bytes[start..length.min(start + size)]);
            }
        }
        Err(self.out_of_bounds(address, size))
    }

    #[inline]
    pub fn read(&mut self, address: u64, into: &mut [u8], granule: usize) -> Result<()> {
        let bytes = self.bytes(address, into.len(), granule)?;
        let (present, padding) = into.split_at_mut(bytes.len());
        present.copy_from_slice(bytes);
        if !padding.is_empty() {
            padding.fill(0);
        }
        Ok(())
    }

    #[inline]
    pub fn write(&mut self, address: u64, from: &[u8], granule: usize) -> Result<()> {
        let bytes = self.bytes(address, from.len(), granule)?;
        let from = &from[..bytes.len()];
        if bytes != from {
            bytes.copy_from_slice(from);
            self.changes += 1;
        }
        Ok(())
    }

    /// Where `address` is, for a report.
    pub fn describe(&self, address: u64) -> String {
        let index = region_of(address);
        let Some(Region { name, bytes }) = self.regions.get(index) else {
            return format!("address {address:#x}, which is near no buffer");
        };
        format!("offset {} of {name}, which has {} bytes", address.wrapping_sub(address_of(index)) as i64, bytes.len())
    }

    #[cold]
    fn out_of_bounds(&self, address: u64, size: usize) -> Error {
        Error::new(ErrorKind::OutOfBounds, format!("out of bounds: {size} bytes at {}", self.describe(address)))
    }
}
