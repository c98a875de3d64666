//! A plain interpreter of TTIR. It shares no code with the compiler.
//!
//! Where TTIR allows several answers, as for an inexact sum in an open order, an element is unknown, and so is all
//! that follows from it. Every known element must then match bit for bit, and no tolerance is needed.

mod combining;
mod element;
mod memory;

use std::collections::{HashMap, HashSet};

pub use memory::Buffer;
use memory::{INDEX_BITS, Touch};

use crate::ttir::{Argument, Block, Case, Id, Kind, Op};

/// An element's bits, if they are known.
pub type Cell = Option<u64>;
type Tensor = Vec<Cell>;

/// The launch has no one meaning: it races, strays, runs too long, or branches on what is unknown.
#[derive(Debug)]
pub struct Undefined;

/// The elements that one launch may compute.
const FUEL: usize = 4_000_000;

struct Interpreter<'a> {
    case: &'a Case,
    values: Vec<Option<Tensor>>,
    buffers: Vec<Option<Buffer>>,
    program: usize,
    fuel: usize,
    /// The sums that a loop may regroup with the reduce that feeds them.
    regrouped: HashSet<Id>,
}

/// Runs the launch, and gives the buffer of each parameter that is one.
pub fn run(case: &Case) -> Result<Vec<Option<Buffer>>, Undefined> {
    let mut state = Interpreter {
        case,
        values: vec![None; case.types.len()],
        buffers: Vec::new(),
        program: 0,
        fuel: FUEL,
        regrouped: combining::regrouped(case),
    };
    for (parameter, number) in case.parameters.iter().zip(0..) {
        let (bits, buffer) = match parameter.argument {
            Argument::Scalar(bits) => (bits, None),
            Argument::Buffer { fill, seed } => {
                (number << INDEX_BITS, Some(Buffer::new(case.types[parameter.id].scalar, fill, seed)))
            }
        };
        state.values[parameter.id] = Some(vec![Some(bits)]);
        state.buffers.push(buffer);
    }
    for program in 0..case.grid.iter().product::<u32>() {
        state.program = program as usize;
        state.block(&case.body, Vec::new())?;
    }
    Ok(state.buffers)
}

fn coordinates(mut at: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (coordinate, extent) in index.iter_mut().zip(shape).rev() {
        (*coordinate, at) = (at % extent, at / extent);
    }
    index
}

fn position(index: &[usize], shape: &[usize]) -> usize {
    index.iter().zip(shape).fold(0, |at, (coordinate, extent)| at * extent + coordinate)
}

fn known(tensor: &Tensor) -> Result<u64, Undefined> {
    tensor[0].ok_or(Undefined)
}

impl Interpreter<'_> {
    fn get(&self, ids: &[Id]) -> Result<Vec<Tensor>, Undefined> {
        ids.iter().map(|&id| self.values[id].clone().ok_or(Undefined)).collect()
    }

    fn set(&mut self, ids: &[Id], tensors: Vec<Tensor>) -> Result<(), Undefined> {
        for (&id, tensor) in ids.iter().zip(tensors) {
            self.fuel = self.fuel.checked_sub(tensor.len()).ok_or(Undefined)?;
            self.values[id] = Some(tensor);
        }
        Ok(())
    }

    fn block(&mut self, block: &Block, arguments: Vec<Tensor>) -> Result<Vec<Tensor>, Undefined> {
        self.set(&block.arguments, arguments)?;
        for op in &block.ops {
            let results = self.op(op, self.get(&op.operands)?)?;
            self.set(&op.results, results)?;
        }
        self.get(&block.yields)
    }

    fn op(&mut self, op: &Op, mut inputs: Vec<Tensor>) -> Result<Vec<Tensor>, Undefined> {
        match op.kind {
            Kind::Reduce(axis) | Kind::Scan { axis, .. } => self.combine_lines(op, axis, &inputs),
            Kind::Split => Ok((0..2).map(|side| inputs[0].iter().skip(side).step_by(2).copied().collect()).collect()),
            Kind::Dot => Ok(vec![self.dot(op, &inputs)]),
            Kind::Histogram => Ok(vec![self.histogram(op, &inputs[0])]),
            Kind::Load | Kind::Store | Kind::Atomic(_) => self.access(op, &inputs),
            Kind::Assert => inputs[0].iter().all(|&holds| holds == Some(1)).then(Vec::new).ok_or(Undefined),
            Kind::If => self.block(&op.blocks[usize::from(known(&inputs[0])? == 0)], Vec::new()),
            Kind::For => {
                let (ty, mut carried) = (self.case.types[op.operands[0]].scalar, inputs.split_off(3));
                let [lower, upper, step] =
                    [known(&inputs[0])?, known(&inputs[1])?, known(&inputs[2])?].map(|n| ty.signed(n));
                let step = usize::try_from(step).ok().filter(|&step| step > 0).ok_or(Undefined)?;
                for counter in (lower..upper).step_by(step) {
                    carried.insert(0, vec![Some(ty.wrap(counter as u64))]);
                    carried = self.block(&op.blocks[0], carried)?;
                }
                Ok(carried)
            }
            Kind::While => loop {
                let mut passed = self.block(&op.blocks[0], inputs)?;
                if known(&passed.remove(0))? == 0 {
                    return Ok(passed);
                }
                inputs = self.block(&op.blocks[1], passed)?;
            },
            _ => {
                Ok(vec![(0..self.case.types[op.results[0]].count()).map(|at| self.element(op, &inputs, at)).collect()])
            }
        }
    }

    /// Element `at` of the result of an op that only moves or maps elements.
    fn element(&self, op: &Op, inputs: &[Tensor], at: usize) -> Cell {
        let (ty, grid) = (&self.case.types[op.results[0]], self.case.grid);
        let input = |number: usize| &self.case.types[op.operands[number]];
        match &op.kind {
            Kind::Constant(bits) => Some(*bits),
            Kind::Range { start } => Some(ty.scalar.wrap((start + at as i64) as u64)),
            Kind::ProgramId(axis) => {
                Some((self.program as u32 / grid[..*axis].iter().product::<u32>() % grid[*axis]).into())
            }
            Kind::NumPrograms(axis) => Some(grid[*axis].into()),
            Kind::Arithmetic(name) => {
                let operands = inputs.iter().map(|input| input[at]).collect::<Option<Vec<_>>>()?;
                let values = operands.iter().map(|&bits| ty.scalar.decode(bits));
                if self.regrouped.contains(&op.results[0]) && !combining::sums_exactly(values, ty.scalar) {
                    None
                } else if ty.scalar.is_float() {
                    element::float(name, ty.scalar, &operands, self.case.deterministic)
                } else {
                    element::integer(name, ty.scalar, &operands)
                }
            }
            Kind::Cast(name) => element::cast(name, input(0).scalar, ty.scalar, inputs[0][at]?),
            Kind::Compare(predicate) => {
                Some(element::compare(predicate, input(0).scalar, inputs[0][at]?, inputs[1][at]?).into())
            }
            Kind::Select => inputs[if inputs[0][at % inputs[0].len()]? == 1 { 1 } else { 2 }][at],
            Kind::AddPtr => Some(inputs[0][at]?.wrapping_add_signed(input(1).scalar.signed(inputs[1][at]?))),
            Kind::Splat => inputs[0][0],
            Kind::ExpandDims(_) | Kind::Reshape => inputs[0][at],
            Kind::Join => inputs[at % 2][at / 2],
            Kind::Broadcast => {
                let index: Vec<_> =
                    coordinates(at, &ty.shape).iter().zip(&input(0).shape).map(|(i, extent)| i % extent).collect();
                inputs[0][position(&index, &input(0).shape)]
            }
            Kind::Trans(order) => {
                let mut index = vec![0; order.len()];
                order.iter().zip(coordinates(at, &ty.shape)).for_each(|(&axis, coordinate)| index[axis] = coordinate);
                inputs[0][position(&index, &input(0).shape)]
            }
            Kind::Gather(axis) => {
                let mut index = coordinates(at, &ty.shape);
                index[*axis] = Some(inputs[1][at]? as usize).filter(|&chosen| chosen < input(0).shape[*axis])?;
                inputs[0][position(&index, &input(0).shape)]
            }
            other => unreachable!("{other:?} is not element-wise"),
        }
    }

    fn histogram(&self, op: &Op, values: &Tensor) -> Tensor {
        let bins = self.case.types[op.results[0]].count() as u64;
        let is_known = values.iter().all(|value| value.is_some_and(|value| value < bins));
        (0..bins)
            .map(|bin| is_known.then(|| values.iter().filter(|&&value| value == Some(bin)).count() as u64))
            .collect()
    }

    fn access(&mut self, op: &Op, inputs: &[Tensor]) -> Result<Vec<Tensor>, Undefined> {
        let (touch, mask, other) = match op.kind {
            Kind::Load => (Touch::Read, inputs.get(1), inputs.get(2)),
            Kind::Store => (Touch::Write, inputs.get(2), None),
            _ => (Touch::Atomic, inputs.get(2), None),
        };
        // The lanes at one address come in any order.
        let mut first_lanes = HashMap::new();
        let mut results = Vec::new();
        for (lane, &pointer) in inputs[0].iter().enumerate() {
            if mask.map_or(Some(1), |mask| mask[lane]).ok_or(Undefined)? == 0 {
                results.push(other.map_or((touch == Touch::Read).then_some(0), |other| other[lane]));
                continue;
            }
            let pointer = pointer.ok_or(Undefined)?;
            let (number, index) = ((pointer >> INDEX_BITS) as usize, (pointer % (1 << INDEX_BITS)) as usize);
            let buffer = self.buffers.get_mut(number).and_then(Option::as_mut).ok_or(Undefined)?;
            let (ty, first) = (buffer.scalar, *first_lanes.entry(pointer).or_insert(lane));
            let cell = buffer.touch(index, touch, self.program)?;
            results.push(*cell);
            match op.kind {
                Kind::Store => *cell = inputs[1][lane].filter(|&bits| first == lane || *cell == Some(bits)),
                Kind::Atomic(name) => {
                    *cell = cell.zip(inputs[1][lane]).and_then(|(old, new)| element::atomic(name, ty, old, new));
                    if first != lane || buffer.is_contended(index, self.program) {
                        (results[first], results[lane]) = (None, None);
                    }
                }
                _ => {}
            }
        }
        Ok(vec![results])
    }
}
