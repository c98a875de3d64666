//! A kernel's signature.

use super::memory::llvm_pointer;
use super::{Lowered, Lowering, block_pointer, one};
use crate::error::Result;
use crate::to_linalg::Options;
use crate::to_linalg::builder::Builder;
use crate::to_linalg::graph::{
    Attribute, Block, DYNAMIC, Effect, Graph, I1, I32, I64, Op, Type, Value, comma_separated, function_type,
};
use crate::to_linalg::import::Handles;

/// The extent claimed for a pointer argument, whose true extent is unknown.
const UNBOUNDED: i64 = 1 << 48;

pub struct Signature<'a> {
    pub name: &'a str,
    pub divisibilities: Vec<Option<i64>>,
}

/// A pointer argument, in each of the forms that accesses use.
pub struct Buffer {
    pub element: Type,
    pub argument: Value,
    /// A memref of rank 1 over all of it.
    pub flat: Value,
    pub address: Value,
    pub address_zeros: u32,
    pub llvm_pointer: Value,
}

/// The arguments that one argument of a `tt.func` becomes.
fn argument_types(ty: &Type) -> Result<Vec<Type>> {
    let unranked = |pointee: &Type| Type::spelled(format!("memref<*x{}>", pointee.stored()));
    Ok(match ty {
        Type::Descriptor { block, .. } => {
            [vec![unranked(block)], vec![I64; 2 * block.shape().len()], vec![I1]].concat()
        }
        Type::Pointer(_) if ty.is_block() => return Err(block_pointer::not_data()),
        Type::Pointer(pointee) => vec![unranked(pointee)],
        Type::Tensor(shape, element) => vec![Type::tensor(shape, &element.stored())],
        scalar => vec![scalar.clone()],
    })
}

/// Lowers a kernel to a graph that holds its `func.func`.
pub fn function(source: &Graph, handles: &Handles, options: &Options, signature: &Signature) -> Result<Graph> {
    let builder = Builder::default();
    let function = Lowering::new(&builder, source, handles, options).function(signature);
    let function = function.map_err(|error| error.at(&handles.origin(Default::default())))?;
    let body = Block { arguments: Vec::new(), ops: vec![function, Op::new("end", &[])] };
    Ok(Graph { body, types: builder.into_types() })
}

impl Lowering<'_> {
    fn function(&mut self, signature: &Signature) -> Result<Op> {
        let (b, body) = (self.b, &self.source.body);
        let groups = body.arguments.iter().map(|&argument| argument_types(self.source.type_of(argument)));
        let groups = groups.collect::<Result<Vec<_>>>()?;
        let types = [groups.concat(), vec![I32; 6]].concat();
        let arguments = b.open(&types);
        self.grid = arguments[types.len() - 6..].to_vec();

        let mut hints = vec!["{}".to_owned(); types.len()];
        let mut next = 0;
        for (number, group) in groups.iter().enumerate() {
            let divisibility = signature.divisibilities.get(number).copied().flatten();
            let zeros = divisibility.map_or(0, |divisor| divisor.trailing_zeros().min(30));
            if divisibility.is_some() {
                hints[next] = format!("{{red.divisibility = {} : i32}}", 1 << zeros);
            }
            self.argument(number, &arguments[next..][..group.len()], zeros)?;
            next += group.len();
        }

        self.work(body)?;
        let results = self.data(body.yields())?;
        if let Some(terminator) = body.ops.last() {
            b.place.set(terminator.place);
        }
        let hinted = hints.iter().any(|hint| hint != "{}");
        Ok(Op::new("func.func", &[])
            .with("sym_name", Attribute::text(signature.name))
            .with("function_type", Attribute::spelled(function_type(&types, &b.types_of(&results))))
            .with_some("arg_attrs", hinted.then(|| Attribute::spelled(format!("[{}]", comma_separated(hints)))))
            .with_block(b.close("func.return", &results))
            .with_effect(Effect::Always))
    }

    /// Binds argument `number` of the input to the arguments `parts` of the output.
    fn argument(&mut self, number: usize, parts: &[Value], zeros: u32) -> Result<()> {
        let (b, argument) = (self.b, self.source.body.arguments[number]);
        let ty = self.source.type_of(argument);
        let Some(pointee) = ty.pointee().filter(|_| !ty.is_tensor()) else {
            b.note_zeros(parts[0], zeros);
            return self.bind_data(&[argument], parts);
        };
        let element = pointee.stored();
        let view = Op::new("memref.reinterpret_cast", &[parts[0], b.index(UNBOUNDED)])
            .with("static_offsets", Attribute::longs(&[0]))
            .with("static_sizes", Attribute::longs(&[DYNAMIC]))
            .with("static_strides", Attribute::longs(&[1]))
            .with_segments(&[1, 0, 1, 0]);
        let flat = b.value(view, &Type::spelled(format!("memref<?x{element}>")));
        let address =
            b.resize(b.value(Op::new("memref.extract_aligned_pointer_as_index", &parts[..1]), &Type::Index), &I64);
        let llvm_pointer = b.value(Op::new("llvm.inttoptr", &[address]), &llvm_pointer());
        self.buffers
            .insert(number, Buffer { element, argument: parts[0], flat, address, address_zeros: zeros, llvm_pointer });

        let base = self.pointer_at(&self.uniform(b.zero(&I64), &[]), self.flow.provenance(argument), pointee.element());
        if ty.is_block() {
            let (extents, strides) = parts[1..parts.len() - 1].split_at(pointee.shape().len());
            let (extents, strides, pads_with_nan) = (extents.to_vec(), strides.to_vec(), parts[parts.len() - 1]);
            self.bind(
                argument,
                block_pointer::BlockPointer { base, extents, strides, pads_with_nan, ..self.null_block(ty) },
            );
        } else {
            self.bind(argument, base);
        }
        Ok(())
    }

    /// A program count, which start at 0 in the grid's arguments, or a program id, which start at 3.
    pub(super) fn grid_value(&self, op: &Op, first: usize) -> Result<Vec<Lowered>> {
        Ok(one(self.uniform(self.grid[first + op.integer("axis")?.clamp(0, 2) as usize], &[])))
    }
}
