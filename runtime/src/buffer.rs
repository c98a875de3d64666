//! Host memory, aligned as GPU allocations are.

use crate::{Result, bail};
use std::ops::{Deref, DerefMut};

const ALIGNMENT: usize = 256;

/// Bytes at an address that 256 divides. An empty buffer has such an address too, and one of its own.
#[derive(Debug)]
pub struct Buffer {
    storage: Vec<u8>,
    start: usize,
}

impl Buffer {
    pub fn zeroed(size: usize) -> Result<Self> {
        let mut storage = Vec::<u8>::new();
        if storage.try_reserve_exact(size.saturating_add(ALIGNMENT)).is_err() {
            bail!("there is not enough memory for a buffer of {size} bytes");
        }
        let start = storage.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        storage.resize(start + size, 0);
        Ok(Self { storage, start })
    }

    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::zeroed(bytes.len())?;
        buffer.copy_from_slice(bytes);
        Ok(buffer)
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.storage[self.start..]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_is_aligned() {
        for size in [0, 1, 255, 4097] {
            let buffer = Buffer::zeroed(size).unwrap();
            assert_eq!((buffer.len(), buffer.as_ptr().addr() % 256), (size, 0));
        }
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        assert!(Buffer::zeroed(usize::MAX / 4).is_err());
    }
}
