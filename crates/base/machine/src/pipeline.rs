//! What a model of an out-of-order core needs beyond the throughput and latency of arithmetic.

use eaves_text::units::significant;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fields;

macro_rules! pipeline {
    ($($(#[$doc:meta])* $name:ident = $typical:literal,)*) => {
        /// The widths of one core in instructions per cycle, and the costs of its stalls in cycles.
        #[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[schemars(!default)]
        pub struct Pipeline {
            $($(#[$doc])* #[serde(deserialize_with = "fields::positive")] pub $name: f64,)*
        }

        impl Default for Pipeline {
            /// Round figures that are typical of a server's core.
            fn default() -> Self {
                Self { $($name: $typical,)* }
            }
        }

        impl Pipeline {
            /// The `pipeline` key of a machine file, with its comment.
            pub(crate) fn to_toml(self) -> String {
                let fields = [$(format!("{} = {:?}", stringify!($name), significant(self.$name)),)*];
                format!(
                    "\n# For the model of the core: a core's widths in instructions per cycle, and its stalls in cycles.\npipeline = {{ {} }}\n",
                    fields.join(", ")
                )
            }
        }
    };
}

pipeline! {
    /// The instructions that it dispatches.
    width = 5.0,
    integer_units = 4.0,
    /// The units for bitwise operations on vectors.
    vector_units = 3.0,
    shuffle_units = 2.0,
    /// The branches that it executes, and those of them that can be taken.
    branch_units = 2.0,
    taken_branches = 1.0,
    /// The walks of the page table that it completes.
    page_walks = 0.05,
    /// The same for pages at a constant stride.
    strided_walks = 0.1,
    /// The misses of the first TLB that the second one serves.
    tlb_refills = 0.5,
    /// The entries of the second TLB.
    tlb_entries = 2048.0,
    /// The vector instructions that can wait for their operands while later ones overtake them.
    scheduler = 64.0,
    /// From a mispredicted branch to the first instruction of the right path.
    misprediction = 16.0,
    /// From a store to a load of the same vector.
    forwarding = 7.0,
    integer_forwarding = 4.0,
    /// From a store to a wider load, to which it cannot be forwarded.
    failed_forwarding = 16.0,
    /// One locked addition to a line in L1.
    atomic = 18.0,
    /// What a miss in the last TLB adds to a load.
    page_walk = 40.0,
    /// What is left of that with huge pages, as where a hypervisor maps them with small ones.
    huge_page_walk = 1.0,
}
