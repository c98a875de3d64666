//! Branches and loops, as blocks and phis.

use super::Emitter;
use super::text::Typed;
use crate::gpu::lane::Region;

impl Emitter<'_> {
    pub(super) fn branch(&mut self, condition: &Typed, arms: &[Region; 2]) -> Vec<Typed> {
        let [then, otherwise, join] = [(); 3].map(|()| self.out.label());
        self.out.line(format_args!("br {condition}, label %b{then}, label %b{otherwise}"));
        let [first, second] = [(then, &arms[0]), (otherwise, &arms[1])].map(|(label, arm)| {
            self.out.start(label);
            self.body(&arm.body);
            self.out.line(format_args!("br label %b{join}"));
            (self.out.block, self.all(&arm.yields))
        });
        self.out.start(join);
        first.1.iter().zip(&second.1).map(|(a, b)| self.out.phi((a, first.0), (b, second.0))).collect()
    }

    /// Packs neighbouring 16-bit values in twos, as they are loaded, so that they share a register from trip to trip.
    fn paired(&mut self, values: &[Typed]) -> Vec<Typed> {
        let runs = values.chunk_by(|a, b| a.ty == b.ty && matches!(&*a.ty, "half" | "bfloat"));
        runs.flat_map(|run| run.chunks(2)).map(|pair| self.out.pack(pair)).collect()
    }

    fn unpaired(&mut self, values: &[Typed]) -> Vec<Typed> {
        let mut unpack = |value: &Typed| match value.ty.strip_prefix("<2 x ") {
            Some(element) => self.out.unpack(value, element.trim_end_matches('>'), 2),
            None => vec![value.clone()],
        };
        values.iter().flat_map(&mut unpack).collect()
    }

    pub(super) fn repeat(&mut self, region: &Region, starts: &[Typed]) -> Vec<Typed> {
        let starts = self.paired(starts);
        let (entry, top, exit) = (self.out.block, self.out.label(), self.out.label());
        self.out.line(format_args!("br label %b{top}"));
        self.out.start(top);
        // The phis name values that come later, so they are written last.
        let before = std::mem::take(&mut self.out.body);
        let name = |(place, start): (usize, &Typed)| Typed::new(&start.ty, format!("%b{top}.{place}"));
        let phis: Vec<_> = starts.iter().enumerate().map(name).collect();
        let arguments = self.unpaired(&phis);
        self.define(&region.arguments, arguments);
        self.body(&region.body);
        let yields = self.all(&region.yields);
        let (nexts, latch) = (self.paired(&yields[1..]), self.out.block);
        let inside = std::mem::replace(&mut self.out.body, before);
        for ((phi, start), next) in phis.iter().zip(&starts).zip(&nexts) {
            let edges = format!("[{}, %b{entry}], [{}, %b{latch}]", start.name, next.name);
            self.out.line(format_args!("{} = phi {} {edges}", phi.name, phi.ty));
        }
        self.out.body.push_str(&inside);
        self.out.line(format_args!("br {}, label %b{top}, label %b{exit}", yields[0]));
        self.out.start(exit);
        yields[1..].to_vec()
    }
}
