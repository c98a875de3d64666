//! The MessagePack note of a code object.

use serde::Deserialize;

const DEPTH_LIMIT: usize = 32;

#[derive(Deserialize)]
pub struct Metadata {
    #[serde(rename = "amdhsa.target")]
    pub target: String,
    #[serde(rename = "amdhsa.kernels")]
    pub kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
pub struct Kernel {
    #[serde(rename = ".name")]
    pub name: String,
    #[serde(rename = ".symbol")]
    pub symbol: String,
    #[serde(rename = ".args", default)]
    pub args: Vec<Slot>,
    #[serde(rename = ".kernarg_segment_size")]
    pub kernarg_segment_size: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_flat_workgroup_size: u32,
    #[serde(rename = ".vgpr_count")]
    pub vgpr_count: u32,
    #[serde(rename = ".agpr_count", default)]
    pub agpr_count: u32,
    #[serde(rename = ".sgpr_count")]
    pub sgpr_count: u32,
}

/// One argument's place in the kernarg segment.
#[derive(Clone, Debug, Deserialize)]
pub struct Slot {
    #[serde(rename = ".offset")]
    pub offset: u32,
    #[serde(rename = ".size")]
    pub size: u32,
    #[serde(rename = ".value_kind")]
    pub kind: String,
}

pub fn parse(note: &[u8]) -> Result<Metadata, rmp_serde::decode::Error> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(note);
    reader.set_max_depth(DEPTH_LIMIT);
    Metadata::deserialize(&mut reader)
}
