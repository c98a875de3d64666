//! How the operands, results and attributes of each `tt` op must agree.
//!
//! MLIR has already checked what TableGen states: how many there are, and of what kinds.

use std::panic::{AssertUnwindSafe, catch_unwind};

use melior::ir::attribute::{BoolAttribute, DenseI32ArrayAttribute, IntegerAttribute, TypeAttribute};
use melior::ir::operation::OperationLike;
use melior::ir::r#type::FunctionType;
use melior::ir::{BlockLike, OperationRef, RegionLike, TypeLike, ValueLike};
use mlir_sys::MlirOperation;

use super::shape::Shaped;
use super::{descriptor_block, pointee};

type Verdict<T = ()> = Result<T, String>;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

#[unsafe(no_mangle)]
extern "C" fn redVerifyTritonOp(raw: MlirOperation) -> bool {
    // SAFETY: the shim passes the op that MLIR is verifying.
    let operation = unsafe { OperationRef::from_raw(raw) };
    let identifier = operation.name();
    let name = identifier.as_string_ref().as_str().unwrap_or_default();
    let verdict = catch_unwind(AssertUnwindSafe(|| Op::of(operation).verify(name)))
        .unwrap_or_else(|_| Err("could not be verified, by a fault in red-opt".into()));
    verdict.map_err(|message| crate::parse::emit_error(operation.location(), &format!("'{name}' op {message}"))).is_ok()
}

struct Op<'c, 'a> {
    operation: OperationRef<'c, 'a>,
    operands: Vec<Shaped<'c>>,
    results: Vec<Shaped<'c>>,
}

impl<'c, 'a> Op<'c, 'a> {
    fn of(operation: OperationRef<'c, 'a>) -> Self {
        let operands = operation.operands().map(|value| Shaped::of(value.r#type())).collect();
        let results = operation.results().map(|value| Shaped::of(value.r#type())).collect();
        Self { operation, operands, results }
    }

    fn verify(&self, name: &str) -> Verdict {
        for value in self.operands.iter().chain(&self.results) {
            require!(value.shape.iter().all(|&extent| extent > 0), "needs static extents above 0, but has {value}");
            require!(!(value.is_tensor && value.is_block_pointer()), "cannot have a tensor of block pointers");
        }
        match name.trim_start_matches("tt.").trim_start_matches("experimental_") {
            "return" | "reduce.return" | "scan.return" | "map_elementwise.return" => self.returned(),
            "get_program_id" | "get_num_programs" => self.number("axis").map(drop),
            "int_to_ptr" | "ptr_to_int" | "fp_to_fp" | "addptr" => self.element_wise(),
            "extern_elementwise" | "pure_extern_elementwise" | "impure_extern_elementwise" => self.element_wise(),
            "bitcast" => self.bitcast(),
            "make_range" => self.range(),
            name @ ("splat" | "unsplat" | "broadcast" | "expand_dims" | "trans" | "reshape" | "view") => {
                self.rearrangement(name)
            }
            name @ ("cat" | "join" | "split") => self.pairing(name),
            "gather" => self.gather(),
            "histogram" => self.histogram(),
            name @ ("reduce" | "scan" | "map_elementwise") => self.with_region(name),
            "dot" => self.dot(),
            "dot_scaled" => self.scaled_dot(),
            name @ ("load" | "store") => self.load_or_store(name),
            "atomic_rmw" => self.atomic_update(),
            "atomic_cas" => self.access(&["the expected value", "the value"]),
            "atomic_load" => self.access(&["the mask"]),
            "atomic_store" => self.access(&["the value", "the mask"]),
            "atomic_poll" => self.poll(),
            "make_tensor_ptr" => self.make_view(3),
            "make_tensor_descriptor" => self.make_view(2),
            "advance" => self.indices(&block_of(&self.operands[0])?, self.operands.len() - 1),
            "descriptor_load" => self.descriptor_block_access(&self.results[0], 1),
            "descriptor_store" | "descriptor_reduce" => self.descriptor_block_access(&self.operands[1], 2),
            "descriptor_gather" => self.descriptor_row_access(&self.results[0]),
            "descriptor_scatter" => self.descriptor_row_access(&self.operands[3]),
            "print" => self.print(),
            _ => Ok(()),
        }
    }

    fn number(&self, name: &str) -> Verdict<i64> {
        let attribute = self.operation.attribute(name).and_then(IntegerAttribute::try_from);
        attribute.map(|number| number.value()).map_err(|_| format!("needs the attribute '{name}'"))
    }

    fn list(&self, name: &str) -> Option<Vec<i64>> {
        let list = self.operation.attribute(name).and_then(DenseI32ArrayAttribute::try_from).ok()?;
        (0..list.len()).map(|index| list.element(index).ok().map(i64::from)).collect()
    }

    fn axis(&self, rank: usize) -> Verdict<usize> {
        let axis = self.number("axis")?;
        require!((0..rank as i64).contains(&axis), "has axis {axis}, which is outside rank {rank}");
        Ok(axis as usize)
    }

    fn result_is(&self, expected: &Shaped<'c>) -> Verdict {
        same("the result", &self.results[0], expected)
    }

    fn returned(&self) -> Verdict {
        let parent = Op::of(self.operation.parent_operation().ok_or("has no parent")?);
        let expected = match parent.operation.attribute("function_type").and_then(TypeAttribute::try_from) {
            Ok(signature) => {
                let signature = FunctionType::try_from(signature.value()).map_err(|error| error.to_string())?;
                (0..signature.result_count()).flat_map(|index| signature.result(index)).map(Shaped::of).collect()
            }
            Err(_) => scalars(&parent.results, parent.number("pack").unwrap_or(1) as usize),
        };
        same_list("the returned values", &self.operands, &expected)
    }

    fn element_wise(&self) -> Verdict {
        let result = &self.results[0];
        require!(!result.is_block_pointer(), "cannot make a block pointer");
        self.operands.iter().enumerate().try_for_each(|(index, operand)| {
            require!(!operand.is_block_pointer(), "cannot take a block pointer");
            same(&format!("operand {index}"), operand, &result.with_element(operand.element))
        })
    }

    fn bitcast(&self) -> Verdict {
        let (source, result) = (&self.operands[0], &self.results[0]);
        require!(
            source.bits() == result.bits(),
            "cannot cast {source} to {result}: the elements differ in width or kind"
        );
        self.element_wise()
    }

    fn range(&self) -> Verdict {
        let (start, end) = (self.number("start")?, self.number("end")?);
        require!(start < end, "needs start below end, but has {start} and {end}");
        self.result_is(&self.results[0].with_shape(vec![end - start]))
    }

    fn rearrangement(&self, name: &str) -> Verdict {
        let (source, result) = (&self.operands[0], &self.results[0]);
        let mut shape = source.shape.clone();
        let fits = match name {
            "splat" => true,
            "unsplat" => source.count() == 1,
            "broadcast" => {
                shape.len() == result.shape.len() && shape.iter().zip(&result.shape).all(|(&a, &b)| a == 1 || a == b)
            }
            "expand_dims" => {
                shape.insert(self.axis(shape.len() + 1)?, 1);
                shape == result.shape
            }
            "trans" => {
                let order = self.list("order").unwrap_or_else(|| (0..shape.len() as i64).rev().collect());
                let is_permutation =
                    order.len() == shape.len() && (0..shape.len() as i64).all(|axis| order.contains(&axis));
                require!(is_permutation, "has order {order:?}, which is not a permutation of {} axes", shape.len());
                order.iter().map(|&axis| shape[axis as usize]).eq(result.shape.iter().copied())
            }
            _ => source.count() == result.count(),
        };
        require!(fits && source.element == result.element, "cannot turn {source} into {result}");
        Ok(())
    }

    fn pairing(&self, name: &str) -> Verdict {
        let first = &self.operands[0];
        let mut shape = first.shape.clone();
        match (name, shape.first_mut()) {
            ("cat", Some(extent)) => *extent = extent.saturating_mul(2),
            ("join", _) => shape.push(2),
            _ => require!(shape.pop() == Some(2), "cannot take {first}: its last extent must be 2"),
        }
        self.operands.get(1).map_or(Ok(()), |second| same("operand 1", second, first))?;
        let is_tensor = self.results[0].is_tensor || !shape.is_empty();
        self.result_is(&Shaped { is_tensor, shape, element: first.element })
    }

    fn gather(&self) -> Verdict {
        let (source, indices) = (&self.operands[0], &self.operands[1]);
        let axis = self.axis(source.shape.len())?;
        let fits = source.shape.len() == indices.shape.len()
            && (0..source.shape.len()).all(|other| other == axis || indices.shape[other] <= source.shape[other]);
        require!(fits, "cannot index {source} along axis {axis} with {indices}");
        self.result_is(&indices.with_element(source.element))
    }

    fn histogram(&self) -> Verdict {
        require!(self.results[0].shape.len() == 1, "needs a result of rank 1, but has {}", self.results[0]);
        self.operands.get(1).map_or(Ok(()), |mask| same("the mask", mask, &self.operands[0].mask()))
    }

    fn with_region(&self, name: &str) -> Verdict {
        let first = self.operands.first().ok_or("needs an operand")?;
        for (index, operand) in self.operands.iter().enumerate() {
            same(&format!("operand {index}"), operand, &first.with_element(operand.element))?;
        }
        let region = self.operation.region(0).map_err(|error| error.to_string())?;
        let entry = region.first_block().ok_or("needs a body")?;
        let arguments = (0..entry.argument_count()).flat_map(|index| entry.argument(index));
        let arguments: Vec<_> = arguments.map(|argument| Shaped::of(argument.r#type())).collect();
        if name == "map_elementwise" {
            let pack = self.number("pack")?;
            let fits = (1..=arguments.len() as i64).contains(&pack) && first.count() % pack == 0;
            require!(fits, "cannot take {first} in packs of {pack} with {} arguments", arguments.len());
            let results: Vec<_> = self.results.iter().map(|result| first.with_element(result.element)).collect();
            same_list("the results", &self.results, &results)?;
            return same_list("the body's arguments", &arguments, &scalars(&self.operands, pack as usize));
        }
        let mut shape = first.shape.clone();
        let axis = self.axis(shape.len())?;
        if name == "reduce" {
            shape.remove(axis);
        }
        let results: Vec<_> = self.operands.iter().map(|operand| operand.with_shape(shape.clone())).collect();
        same_list("the results", &self.results, &results)?;
        let elements = scalars(&self.operands, 1);
        same_list("the combiner's arguments", &arguments, &[elements.as_slice(), elements.as_slice()].concat())?;
        let terminator = format!("tt.{name}.return");
        let ends_well = entry.terminator().is_some_and(|last| last.name().as_string_ref().as_str() == Ok(&terminator));
        require!(ends_well, "needs its combiner to end in {terminator}");
        Ok(())
    }

    fn dot(&self) -> Verdict {
        let (a, b, c) = (&self.operands[0], &self.operands[1], &self.operands[2]);
        let all = |test: fn(&Shaped<'c>) -> bool| self.operands.iter().all(test);
        let one_kind = all(|operand| operand.element.is_float()) || all(|operand| operand.element.is_integer());
        require!(one_kind && multiplies(&a.shape, &b.shape, &c.shape), "cannot multiply {a} by {b} into {c}");
        Ok(())
    }

    fn scaled_dot(&self) -> Verdict {
        const FOUR_BITS: i64 = 4;
        let (a, b, c) = (&self.operands[0], &self.operands[1], &self.operands[2]);
        let unpacked = |factor: &Shaped<'c>, format: &str, along_k: &str, k_is_last: bool| -> Verdict<Vec<i64>> {
            let mut shape = factor.shape.clone();
            let rank = shape.len();
            if self.number(format)? == FOUR_BITS && rank >= 2 {
                let along_k = self.operation.attribute(along_k).and_then(BoolAttribute::try_from);
                let axis = if along_k.map_or(true, |flag| flag.value()) == k_is_last { rank - 1 } else { rank - 2 };
                shape[axis] = shape[axis].saturating_mul(2);
            }
            Ok(shape)
        };
        let left = unpacked(a, "a_elem_type", "lhs_k_pack", true)?;
        let right = unpacked(b, "b_elem_type", "rhs_k_pack", false)?;
        require!(multiplies(&left, &right, &c.shape), "cannot multiply {a} by {b} into {c}");
        for operand in &self.operands {
            require!(operand.shape.len() == c.shape.len() && operand.bits().is_some(), "cannot take {operand}");
        }
        Ok(())
    }

    /// Checks the result, and the operands after the pointer, whose roles are given.
    fn access(&self, roles: &[&str]) -> Verdict {
        let value = self.operands[0].loaded().ok_or("needs a pointer")?;
        for (role, operand) in roles.iter().zip(&self.operands[1..]) {
            same(role, operand, &if *role == "the mask" { value.mask() } else { value.clone() })?;
        }
        self.results.first().map_or(Ok(()), |result| same("the result", result, &value))
    }

    fn load_or_store(&self, name: &str) -> Verdict {
        let pointer = &self.operands[0];
        let checked = self.list("boundaryCheck").unwrap_or_default();
        if pointer.is_block_pointer() {
            let rank = block_of(pointer)?.shape.len() as i64;
            require!(checked.iter().all(|axis| (0..rank).contains(axis)), "checks {checked:?}, outside rank {rank}");
            require!(self.operands.len() == 1 + usize::from(name == "store"), "takes no mask with a block pointer");
        }
        let lacks_mask = self.list("operandSegmentSizes").is_some_and(|sizes| sizes == [1, 0, 1]);
        require!(!lacks_mask, "has 'other' without a mask");
        self.access(if name == "load" { &["the mask", "'other'"] } else { &["the value", "the mask"] })
    }

    fn atomic_update(&self) -> Verdict {
        const FLOAT_ADD: i64 = 5;
        const EXCHANGE: i64 = 10;
        let (kind, value) = (self.number("atomic_rmw_op")?, &self.operands[1]);
        let fits = match kind {
            FLOAT_ADD => value.element.is_float(),
            EXCHANGE => true,
            // `max` and `min` of floats stand in some front ends' TTIR.
            6 | 7 => value.bits().is_some(),
            _ => value.element.is_integer(),
        };
        require!(fits && !self.operands[0].is_block_pointer(), "cannot apply this kind of update to {value}");
        self.access(&["the value", "the mask"])
    }

    fn poll(&self) -> Verdict {
        let value = self.operands[0].loaded().ok_or("needs a pointer")?;
        same("the expected value", &self.operands[1], &value)?;
        self.result_is(&value.mask())
    }

    fn indices(&self, block: &Shaped<'c>, count: usize) -> Verdict {
        require!(count == block.shape.len(), "has {count} indices for a block of type {block}");
        Ok(())
    }

    /// A block pointer or descriptor is made of a base and `lists` lists with a value for each axis.
    fn make_view(&self, lists: usize) -> Verdict {
        let (block, count) = (block_of(&self.results[0])?, self.operands.len() - 1);
        let rank = block.shape.len();
        require!(count == lists * rank, "needs {lists} lists of {rank} values for a block of type {block}");
        let element = self.operands[0].loaded().ok_or("needs a pointer")?;
        require!(!element.is_tensor && same_element(&element, &block), "cannot view {element} as {block}");
        Ok(())
    }

    fn descriptor_block_access(&self, tile: &Shaped<'c>, first_index: usize) -> Verdict {
        if pointee(self.operands[0].element).is_some() {
            return Ok(());
        }
        let block = block_of(&self.operands[0])?;
        let fits = block.count() == tile.count() && same_element(tile, &block);
        require!(fits, "cannot move {tile} through a descriptor of {block}");
        self.indices(&block, self.operands.len() - first_index)
    }

    fn descriptor_row_access(&self, tile: &Shaped<'c>) -> Verdict {
        let (block, rows) = (block_of(&self.operands[0])?, &self.operands[1]);
        let fits =
            matches!((&block.shape[..], &rows.shape[..]), (&[1, width], &[count]) if tile.shape == [count, width]);
        require!(fits && same_element(tile, &block), "cannot move {tile} as rows {rows} of a descriptor of {block}");
        Ok(())
    }

    fn print(&self) -> Verdict {
        let count = self.operands.len();
        require!(self.list("isSigned").is_none_or(|signs| signs.len() == count), "needs {count} values in 'isSigned'");
        Ok(())
    }
}

fn same<'c>(role: &str, found: &Shaped<'c>, expected: &Shaped<'c>) -> Verdict {
    require!(found == expected, "needs {role} to be {expected}, but it is {found}");
    Ok(())
}

fn same_list<'c>(role: &str, found: &[Shaped<'c>], expected: &[Shaped<'c>]) -> Verdict {
    let list = |types: &[Shaped<'c>]| types.iter().map(Shaped::to_string).collect::<Vec<_>>().join(", ");
    require!(found == expected, "needs {role} to be ({}), but they are ({})", list(expected), list(found));
    Ok(())
}

/// A descriptor's integers have a sign, and those of values have none.
fn same_element<'c>(value: &Shaped<'c>, block: &Shaped<'c>) -> bool {
    value.element == block.element
        || (value.element.is_integer() && block.element.is_integer() && value.bits() == block.bits())
}

/// The element type of each tensor, `times` over.
fn scalars<'c>(tensors: &[Shaped<'c>], times: usize) -> Vec<Shaped<'c>> {
    tensors.iter().flat_map(|tensor| std::iter::repeat_n(tensor.with_shape(Vec::new()), times)).collect()
}

fn block_of<'c>(view: &Shaped<'c>) -> Verdict<Shaped<'c>> {
    let block = descriptor_block(view.element).or_else(|| pointee(view.element)).map(Shaped::of);
    let block = block.filter(|block| !block.shape.is_empty() && block.shape.iter().all(|&extent| extent > 0));
    block.ok_or_else(|| format!("needs a block with a static shape, but has {view}"))
}

fn multiplies(a: &[i64], b: &[i64], c: &[i64]) -> bool {
    match (a, b) {
        (&[m, k], &[k2, n]) => k == k2 && c == [m, n],
        (&[batch, m, k], &[batch2, k2, n]) => batch == batch2 && k == k2 && c == [batch, m, n],
        _ => false,
    }
}
