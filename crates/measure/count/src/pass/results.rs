//! Computes the regions and warnings of a run that has ended.

use super::run_data::RunData;
use super::{figures, regions, threads, whole_run};
use crate::measurement::Region;
use crate::warning::Warning;

impl RunData<'_> {
    /// If the shared counts are damaged, the result has only the kernel's totals for the whole run.
    pub fn read(&self, header_is_intact: bool) -> (Vec<Region>, Vec<Warning>) {
        let builder =
            figures::FigureBuilder::new(self.pass, self.shared_counts, self.seconds_per_tick);
        let read_shared_counts = || {
            let mut warnings = self.incidents()?;
            let threads = threads::read(self)?;
            let mut regions = regions::read(self, &builder, &threads, &mut warnings)?;
            regions.insert(0, whole_run::region(self, &builder, &threads, &mut warnings));
            Some((regions, warnings))
        };
        header_is_intact.then(read_shared_counts).flatten().unwrap_or_else(|| {
            let threads = threads::without_shared_counts(self);
            (
                vec![whole_run::region(self, &builder, &threads, &mut Vec::new())],
                vec![Warning::SharedCountsDamaged],
            )
        })
    }
}
