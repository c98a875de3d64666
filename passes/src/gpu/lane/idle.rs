//! Lets waves leave after the last barrier, if all that is left is to store what other waves own.

use super::barriers::Touch;
use super::{Inst, Kind, Program, Pure, Region, walk};
use crate::tile::{Binary, Element, IntPredicate, ScalarOp};

/// A shorter tail costs less than the test that would skip it.
const MIN_SKIPPED: usize = 4;

pub fn retire_idle_waves(program: &mut Program) {
    let mut body = std::mem::take(&mut program.body);
    retire_in(program, &mut body);
    program.body = body;
}

fn retire_in(program: &mut Program, body: &mut Vec<Inst>) {
    if let Some(last @ Inst { kind: Kind::If(_), .. }) = body.last_mut().filter(|last| last.has_barrier()) {
        return last
            .regions_mut()
            .iter_mut()
            .filter(|arm| arm.yields.is_empty())
            .for_each(|arm| retire_in(program, &mut arm.body));
    }
    let start = body.iter().rposition(Inst::has_barrier).map_or(0, |last| last + 1);
    let (mut idle, mut size) = (program.workgroup.waves(), 0);
    walk(&body[start..], &mut |inst| {
        size += 1;
        match &inst.kind {
            Kind::Touch(touch) => {
                if let Touch::Global(global) = &**touch
                    && (global.writes || global.is_observable)
                {
                    idle &= global.owners.map_or(0, |layout| !layout.thread_mask());
                }
            }
            Kind::Store(global) | Kind::Atomic { global, .. } if global.per_element => idle = 0,
            Kind::Print(_) | Kind::Fail(_) | Kind::Async(_) | Kind::Assembly(_) => idle = 0,
            _ => {}
        }
    });
    if idle == 0 || size < MIN_SKIPPED {
        return;
    }
    let tail = Region { body: body.split_off(start), ..Region::default() };
    let [wave, bits, works] = [Element::I32, Element::I32, Element::I1].map(|element| program.new_reg(element, None));
    let [mask, zero] = [idle.into(), 0].map(|value| program.new_reg(Element::I32, Some(value)));
    body.extend([
        Inst::new(Kind::Pure(Pure::WaveStart), [], [wave]),
        Inst::binary(Binary::And, [wave, mask], bits),
        Inst::binary(ScalarOp::CmpI(IntPredicate::Eq), [bits, zero], works),
        Inst::new(Kind::If(Box::new([tail, Region::default()])), [works], []),
    ]);
}
