//! Samples in the format of the Firefox profiler.

use std::io::{self, Write};
use std::time::Duration;

use fxprof_processed_profile::{
    CategoryColor, CpuDelta, Frame, FrameFlags, FrameInfo, Profile, Timestamp,
};

use super::samples::Samples;

pub fn write(samples: &Samples, out: &mut dyn Write) -> io::Result<()> {
    let time = |at: Duration| Timestamp::from_nanos_since_reference(at.as_nanos() as u64);
    let (program, id) = (samples.program(), std::process::id());
    let mut profile = Profile::new(program, samples.started.into(), samples.interval.into());
    profile.set_symbolicated(true);
    let process = profile.add_process(program, id, time(Duration::ZERO));
    let thread = profile.add_thread(process, id, time(Duration::ZERO), true);
    let category = profile.add_category("WebAssembly", CategoryColor::Blue);

    let mut stacks = Vec::with_capacity(samples.stacks.len());
    for stack in &samples.stacks {
        let frame = FrameInfo {
            frame: Frame::Label(profile.intern_string(&samples.names[stack.name])),
            category_pair: category.into(),
            flags: FrameFlags::empty(),
        };
        let frame = profile.intern_frame(thread, frame);
        let caller = stack.caller.map(|caller| stacks[caller]);
        stacks.push(profile.intern_stack(thread, caller, frame));
    }
    for sample in &samples.taken {
        let intervals = sample.weight.div_duration_f64(samples.interval).round() as i32;
        let (stack, spent) = (Some(stacks[sample.stack]), CpuDelta::from(sample.weight));
        profile.add_sample(thread, time(sample.at), stack, spent, intervals.max(1));
    }
    Ok(serde_json::to_writer(out, &profile)?)
}
