//! What AMD and NVIDIA do differently, from the lane IR on. `emit` does the rest for both.

use super::amd::Amd;
use super::emit::{Address, Emitter, Update};
use super::lane::{Move, Program};
use super::libraries::Libraries;
use super::nvidia::Nvidia;
use crate::error::Result;
use crate::llvm::{Builder, Module, Value};
use crate::scalar::{Element, ScalarOp};
use crate::target::{self, Chip, Core, Gpu};
use crate::tile::{Ordering, Scope};

pub fn of(chip: &Chip) -> Box<dyn Vendor> {
    match chip.vendor {
        target::Vendor::Amd { isa } => Box::new(Amd { isa }),
        target::Vendor::Nvidia { ptx, .. } => Box::new(Nvidia { ptx }),
    }
}

pub trait Vendor: Compute + Memory {
    /// An empty module that can hold this program.
    fn module(&self, gpu: Gpu, program: &Program) -> Result<Module>;

    /// The kernel's name in the code object.
    fn symbol(&self, name: &str) -> String;

    /// Makes a kernel of the function that `e` has just built.
    fn frame<'m>(&self, e: &Emitter<'m>, function: Value<'m>);

    /// Takes a lane's elements of the left factor, of the right one, and of the sums.
    fn multiply<'m>(
        &self,
        b: Builder<'m>,
        core: &Core,
        are_bf8: [bool; 2],
        operands: [&[Value<'m>]; 3],
    ) -> Vec<Value<'m>>;

    /// Follows a `multiply` that no other adds to, and takes one of its sums.
    fn finish_product<'m>(&self, _b: Builder<'m>, _core: &Core, _sum: Value<'m>) {}

    /// Readies the tidied module for code generation.
    fn finish(&self, module: &mut Module, chip: &Chip) -> Result<()>;

    /// A file's name, as the assembler can read it.
    fn file_name(&self, name: &str) -> String;

    /// Whether the code holds DWARF's own sections, and not just directives from which the assembler makes them.
    fn holds_dwarf(&self) -> bool;

    /// The kinds of register that inline assembly can ask for.
    fn constraint_letters(&self) -> &'static str;

    fn assembly(&self, module: &Module, symbol: &str) -> Result<String>;

    /// What the driver loads. It is made from `assembly`, if that is given.
    fn code_object(&self, module: &Module, symbol: &str, assembly: Option<&str>) -> Result<Vec<u8>>;
}

/// The instructions that do not touch global memory. Each number is an `i32`.
pub trait Compute {
    fn thread<'m>(&self, b: Builder<'m>) -> Value<'m>;

    /// A number of which the wave needs only the bits that all its lanes share.
    fn shared_by_wave<'m>(&self, b: Builder<'m>, number: Value<'m>) -> Value<'m>;

    fn program_id<'m>(&self, e: &Emitter<'m>, axis: usize) -> Value<'m>;

    fn program_count<'m>(&self, b: Builder<'m>, axis: usize) -> Value<'m>;

    /// The copy of `word` that this move must be given, if it needs one.
    fn copy_to_move<'m>(&self, _e: &Emitter<'m>, _how: Move, _word: Value<'m>) -> Option<Value<'m>> {
        None
    }

    /// `lane` is that of `Move::Index`.
    fn move_word<'m>(&self, e: &Emitter<'m>, how: Move, word: Value<'m>, lane: Value<'m>) -> Result<Value<'m>>;

    /// The op's result, if the vendor has its own way to it.
    fn scalar<'m>(&self, e: &Emitter<'m>, op: &ScalarOp, operands: &[Value<'m>], to: Element) -> Option<Value<'m>>;

    fn libraries(&self) -> &'static Libraries;

    /// The name there of a function that libm or either vendor calls `stem`.
    fn library_name(&self, stem: &str, float: Element) -> String;

    /// Takes a `printf` format, and its arguments as `i64`.
    fn print<'m>(&self, e: &mut Emitter<'m>, format: &str, words: &[Value<'m>]) -> Result<()>;

    /// Prints the message and stops the launch.
    fn fail(&self, e: &mut Emitter, message: &str) -> Result<()>;
}

/// Global memory. Data is one integer of up to 32 bits, or a vector of `i32`.
pub trait Memory {
    /// A lane that is masked off gets `other`.
    fn load<'m>(&self, e: &Emitter<'m>, address: &Address<'m>, other: Value<'m>) -> Value<'m>;

    fn store<'m>(&self, e: &Emitter<'m>, address: &Address<'m>, data: Value<'m>);

    /// Only a hint.
    fn prefetch<'m>(&self, _b: Builder<'m>, _address: &Address<'m>) {}

    /// Follows the windowed accesses of a tile at system scope, which must be done before any later access.
    fn finish_accesses(&self, _e: &Emitter) {}

    /// Gives the old value.
    fn atomic<'m>(&self, e: &Emitter<'m>, update: Update<'m>) -> Value<'m>;

    /// A relaxed sum of adjacent floats, on chips that have one.
    fn add_vector<'m>(&self, _e: &Emitter<'m>, _update: Update<'m>) -> Result<()> {
        Err(crate::error::Error::internal("this chip adds no vectors atomically"))
    }

    fn fence(&self, e: &Emitter, ordering: Ordering, scope: Scope);

    fn barrier(&self, e: &Emitter, orders_global: bool);
}

/// The functions that the vendors name differently, as NVIDIA and as AMD do.
pub fn stems(stem: &str) -> [&str; 2] {
    let renamed = [
        ["cyl_bessel_i0", "i0"],
        ["cyl_bessel_i1", "i1"],
        ["normcdf", "ncdf"],
        ["normcdfinv", "ncdfinv"],
        ["powi", "pown"],
    ];
    renamed.into_iter().find(|pair| pair.contains(&stem)).unwrap_or([stem; 2])
}
