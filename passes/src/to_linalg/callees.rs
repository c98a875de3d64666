//! Adds the functions that a kernel calls to its module: declarations of externs, and one-op wrappers.
//!
//! `--buffer-deallocation-pipeline` refuses a function that holds an op whose effects it does not know, but it takes
//! a call. So each such op moves into an `llvm.func` of its own.

use std::collections::{HashMap, HashSet};

use super::graph::{Attribute, Block, Graph, Name, Op, Type, Value, comma_separated, function_type};
use super::import::Handles;
use crate::error::{Error, Result};

const UNKNOWN_EFFECTS: [&str; 4] = ["llvm.atomicrmw", "llvm.cmpxchg", "llvm.fence", "llvm.intr.assume"];

/// An op's name, attributes and operand types.
type Wrapped = (Name, Vec<(Name, Attribute)>, Vec<Type>);

#[derive(Default)]
pub struct Callees {
    /// Every symbol of the module.
    taken: HashSet<String>,
    /// The type of each extern.
    declared: HashMap<String, String>,
    wrappers: HashMap<Wrapped, String>,
    /// The functions that are yet to be added to the module.
    pending: Vec<Op>,
}

fn types_of(values: &[Value], types: &[Type]) -> Vec<Type> {
    values.iter().map(|value| types[value.index()].clone()).collect()
}

fn fresh_values(of: &[Type], types: &mut Vec<Type>) -> Vec<Value> {
    types.extend_from_slice(of);
    (types.len() - of.len()..types.len()).map(|number| Value(number as u32)).collect()
}

impl Callees {
    pub fn new(symbols: impl Iterator<Item = String>) -> Self {
        Self { taken: symbols.collect(), ..Self::default() }
    }

    /// Puts what the kernel in `graph` calls before it, unless an earlier kernel did.
    pub fn provide(&mut self, graph: &mut Graph, handles: &Handles) -> Result<()> {
        self.block(&mut graph.body, &mut graph.types, handles)?;
        graph.body.ops.splice(0..0, self.pending.drain(..));
        Ok(())
    }

    fn block(&mut self, block: &mut Block, types: &mut Vec<Type>, handles: &Handles) -> Result<()> {
        for op in &mut block.ops {
            if UNKNOWN_EFFECTS.contains(&&*op.name) {
                self.wrap(op, types);
            } else if let ("func.call", Some(Attribute::Symbol(name))) = (&*op.name, op.attribute("callee")) {
                self.declare(name, op, types).map_err(|error| error.at(&handles.origin(op.place)))?;
            }
            op.regions.iter_mut().flatten().try_for_each(|block| self.block(block, types, handles))?;
        }
        Ok(())
    }

    fn declare(&mut self, name: &str, call: &Op, types: &[Type]) -> Result<()> {
        let ty = function_type(&types_of(&call.operands, types), &types_of(&call.results, types));
        if self.declared.get(name) == Some(&ty) {
            return Ok(());
        }
        if !self.taken.insert(name.to_owned()) {
            return Err(Error::invalid(format!("cannot call '{name}' as {ty}: another function has that name")));
        }
        let declaration = Op::new("func.func", &[])
            .with("sym_name", Attribute::text(name))
            .with("sym_visibility", Attribute::text("private"))
            .with("function_type", Attribute::spelled(&ty));
        self.pending.push(Op { regions: vec![None], place: call.place, ..declaration });
        self.declared.insert(name.to_owned(), ty);
        Ok(())
    }

    fn wrap(&mut self, op: &mut Op, types: &mut Vec<Type>) {
        let key = (op.name.clone(), op.attributes.clone(), types_of(&op.operands, types));
        let name = match self.wrappers.get(&key) {
            Some(name) => name.clone(),
            None => self.new_wrapper(op, types),
        };
        let call = Op::new("llvm.call", &op.operands)
            .with("callee", Attribute::Symbol(name.as_str().into()))
            .with("op_bundle_sizes", Attribute::Integers([].into()))
            .with_segments(&[op.operands.len(), 0]);
        *op = Op { results: op.results.clone(), place: op.place, ..call };
        self.wrappers.insert(key, name);
    }

    fn new_wrapper(&mut self, op: &Op, types: &mut Vec<Type>) -> String {
        let stem = op.name.rsplit('.').next().unwrap_or_default();
        let mut names = (self.wrappers.len()..).map(|number| format!("red.{stem}.{number}"));
        let name = names.find(|name| self.taken.insert(name.clone())).unwrap_or_default();

        let (inputs, outputs) = (types_of(&op.operands, types), types_of(&op.results, types));
        let (arguments, results) = (fresh_values(&inputs, types), fresh_values(&outputs, types));
        let exit = Op { place: op.place, ..Op::new("llvm.return", &results) };
        let ops = vec![Op { operands: arguments.clone(), results, ..op.clone() }, exit];
        let result = outputs.first().map_or("void".into(), Type::to_string);
        let wrapper = Op::new("llvm.func", &[])
            .with("sym_name", Attribute::text(&name))
            .with("function_type", Attribute::spelled(format!("!llvm.func<{result} ({})>", comma_separated(inputs))))
            .with("linkage", Attribute::spelled("#llvm.linkage<internal>"))
            .with("always_inline", Attribute::unit())
            .with_block(Block { arguments, ops });
        self.pending.push(Op { place: op.place, ..wrapper });
        name
    }
}
