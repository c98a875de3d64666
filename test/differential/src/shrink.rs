//! Makes a failing case smaller, one edit at a time, for as long as it fails in the same way.

use std::collections::HashSet;

use crate::generate::Generator;
use crate::ttir::{Block, Case, Fill, Id, Kind, Op};

/// The op and block numbers that lead to a nested block.
type Path = Vec<(usize, usize)>;

/// Names an edit across rounds: by a value of the op that it changes, and its place among that op's edits.
type Key = (Option<Id>, usize);

const MOST_ATTEMPTS: usize = 400;

pub fn shrink(mut case: Case, mut still_fails: impl FnMut(&Case) -> bool) -> Case {
    // Most failures need only one of the stores.
    let stores = (0..case.body.ops.len()).filter(|&at| case.body.ops[at].kind == Kind::Store);
    if let Some(smaller) = stores.map(|at| with_one_store(&case, at)).find(&mut still_fails) {
        case = smaller;
    }
    let (mut tried, mut attempts, mut has_shrunk) = (HashSet::new(), 0, false);
    loop {
        let untried = edits(&case).into_iter().filter(|(key, _)| !tried.contains(key));
        let mut smaller: Vec<_> = untried.map(|(key, next)| (key, pruned(next))).collect();
        smaller.retain(|(_, next)| size(next) < size(&case));
        smaller.sort_by_cached_key(|(_, next)| size(next));
        let found = smaller.into_iter().take(MOST_ATTEMPTS - attempts).find(|(key, next)| {
            attempts += 1;
            let fails = still_fails(next);
            tried.extend((!fails).then_some(*key));
            fails
        });
        match found {
            Some((_, next)) => (case, has_shrunk) = (next, true),
            // An edit that hid the failure earlier may not do so now.
            None if has_shrunk => (tried, has_shrunk) = (HashSet::new(), false),
            None => return case,
        }
    }
}

fn with_one_store(case: &Case, store: usize) -> Case {
    let kept = case.body.ops.iter().enumerate().filter(|&(at, op)| at == store || op.kind != Kind::Store);
    pruned(Case { body: Block { ops: kept.map(|(_, op)| op.clone()).collect(), ..Block::default() }, ..case.clone() })
}

/// The ops, then the elements and the programs.
fn size(case: &Case) -> (usize, usize, u32) {
    let (mut ops, mut elements) = (0, 0);
    case.body.walk(&mut |op| {
        ops += 1 + 4 * op.blocks.len() + op.operands.len() / 3;
        elements += op.results.iter().map(|&id| case.types[id].count()).sum::<usize>();
    });
    (ops, elements, case.grid.iter().product())
}

fn edits(case: &Case) -> Vec<(Key, Case)> {
    let mut all = vec![Case { grid: [1; 3], ..case.clone() }];
    for extent in (1..16).map(|bits| 1 << bits) {
        // All extents from this one up, and then this one alone. The parser refuses what no longer fits together.
        for last in [usize::MAX, extent] {
            let mut halved = case.clone();
            let extents = halved.types.iter_mut().flat_map(|ty| &mut ty.shape);
            extents.filter(|other| (extent..=last).contains(other)).for_each(|other| *other /= 2);
            all.push(halved);
        }
    }
    let mut all = keyed(None, all).collect();
    block_edits(case, &case.body, &Vec::new(), &mut all);
    all
}

fn keyed(value: Option<Id>, edits: Vec<Case>) -> impl Iterator<Item = (Key, Case)> {
    edits.into_iter().enumerate().map(move |(number, case)| ((value, number), case))
}

fn block_edits(case: &Case, block: &Block, path: &Path, out: &mut Vec<(Key, Case)>) {
    for (at, op) in block.ops.iter().enumerate() {
        let mut all = Vec::new();
        // Puts what `make` writes in the op's place. The values that it gives stand for the op's results.
        let mut replace = |make: &dyn Fn(&mut Generator) -> Vec<Id>| {
            let mut generator = Generator::new(case.clone(), 0);
            let substitutes = make(&mut generator);
            let mut next = generator.case;
            locate(&mut next.body, path).ops.splice(at..=at, generator.ops);
            op.results.iter().zip(substitutes).for_each(|(&old, new)| rename(&mut next.body, old, new));
            all.push(next);
        };
        match op.kind {
            Kind::Store => {
                replace(&|_| Vec::new());
                replace(&|generator| {
                    generator.store_plainly(op.operands[1]);
                    Vec::new()
                });
            }
            Kind::Assert => replace(&|_| Vec::new()),
            Kind::For => replace(&|_| op.operands[3..].to_vec()),
            Kind::While => replace(&|_| op.operands.clone()),
            _ => {}
        }
        if matches!(op.kind, Kind::If | Kind::For) {
            for inner in &op.blocks {
                let mut once = inner.clone();
                let starts = op.operands[..1].iter().chain(op.operands.iter().skip(3));
                inner.arguments.iter().zip(starts).for_each(|(&old, &new)| rename(&mut once, old, new));
                replace(&|generator| {
                    generator.ops.clone_from(&once.ops);
                    once.yields.clone()
                });
            }
        }
        if let (Kind::Load, 2..) | (Kind::Store, 3..) = (&op.kind, op.operands.len()) {
            replace(&|generator| {
                let unmasked = op.operands[..if op.kind == Kind::Load { 1 } else { 2 }].to_vec();
                generator.ops.push(Op { operands: unmasked, ..op.clone() });
                Vec::new()
            });
        }
        for (number, &result) in op.results.iter().enumerate() {
            let ty = &case.types[result];
            // The op stays for its other results, and `pruned` drops it if there are none.
            let mut substitute = |make: &dyn Fn(&mut Generator) -> Id| {
                replace(&|generator| {
                    let mut results = op.results.clone();
                    results[number] = make(generator);
                    generator.ops.extend((op.results.len() > 1).then(|| op.clone()));
                    results
                });
            };
            op.operands.iter().filter(|&&id| case.types[id] == *ty).for_each(|&id| substitute(&|_| id));
            if !ty.is_pointer {
                substitute(&|generator| generator.number(ty.clone(), 1));
                if ty.scalar.bits() > 1 {
                    substitute(&|generator| generator.load_plainly(ty, Fill::Small, 0));
                    substitute(&|generator| generator.load_plainly(ty, Fill::Wild, 0));
                }
            }
        }
        if path.is_empty() {
            // The fault may already show in this value.
            for &result in op.results.iter().filter(|&&id| !case.types[id].is_pointer) {
                let mut generator = Generator::new(case.clone(), 0);
                generator.ops = block.ops[..=at].to_vec();
                generator.store_plainly(result);
                all.push(Case { body: Block { ops: generator.ops, ..Block::default() }, ..generator.case });
            }
        }
        out.extend(keyed(op.results.iter().chain(&op.operands).next().copied(), all));
        // An edited combiner might not be associative.
        if matches!(op.kind, Kind::If | Kind::For | Kind::While) {
            for (number, inner) in op.blocks.iter().enumerate() {
                block_edits(case, inner, &[&path[..], &[(at, number)]].concat(), out);
            }
        }
    }
}

fn locate<'a>(block: &'a mut Block, path: &[(usize, usize)]) -> &'a mut Block {
    path.iter().fold(block, |block, &(op, number)| &mut block.ops[op].blocks[number])
}

fn rename(block: &mut Block, old: Id, new: Id) {
    let uses = block.ops.iter_mut().flat_map(|op| &mut op.operands).chain(&mut block.yields);
    uses.filter(|id| **id == old).for_each(|id| *id = new);
    block.ops.iter_mut().flat_map(|op| &mut op.blocks).for_each(|inner| rename(inner, old, new));
}

/// Drops the ops and parameters that nothing needs.
fn pruned(mut case: Case) -> Case {
    fn writes(op: &Op) -> bool {
        matches!(op.kind, Kind::Store | Kind::Atomic(_) | Kind::Assert)
            || op.blocks.iter().flat_map(|block| &block.ops).any(writes)
    }
    fn prune(block: &mut Block, used: &mut HashSet<Id>) {
        used.extend(&block.yields);
        for at in (0..block.ops.len()).rev() {
            let op = &mut block.ops[at];
            if writes(op) || op.results.iter().any(|id| used.contains(id)) {
                used.extend(&op.operands);
                op.blocks.iter_mut().for_each(|inner| prune(inner, used));
            } else {
                block.ops.remove(at);
            }
        }
    }
    let mut used = HashSet::new();
    prune(&mut case.body, &mut used);
    case.parameters.retain(|parameter| used.contains(&parameter.id));
    case
}
