//! A polyphonic synthesizer in `f32`: oscillators, envelopes, resonant filters and a reverb.
//! The work is the number of 32-sample blocks.

use guest::{Checksum, Rng};

const BLOCK: usize = 32;
const SAMPLE_RATE: f32 = 44_100.0;
const VOICES: usize = 6;
const PENTATONIC_HZ: [f32; 5] = [220.0, 261.63, 293.66, 329.63, 392.0];

type Block = [f32; BLOCK];

#[derive(Clone, Copy)]
enum Wave {
    Saw,
    Pulse(f32),
    Triangle,
}

/// Rounds off a wave's jump, which would otherwise alias.
fn soften(phase: f32, step: f32) -> f32 {
    if phase < step {
        let t = phase / step;
        2.0 * t - t * t - 1.0
    } else if phase > 1.0 - step {
        let t = (phase - 1.0) / step;
        t * t + 2.0 * t + 1.0
    } else {
        0.0
    }
}

struct Voice {
    wave: Wave,
    phase: f32,
    step: f32,
    level: f32,
    rising: bool,
    /// The state-variable filter's two integrators.
    low: f32,
    band: f32,
}

impl Voice {
    fn strike(rng: &mut Rng) -> Self {
        Self {
            wave: rng.pick(&[Wave::Saw, Wave::Pulse(0.3), Wave::Triangle]),
            phase: 0.0,
            step: rng.pick(&PENTATONIC_HZ) * rng.pick(&[0.5, 1.0, 2.0]) / SAMPLE_RATE,
            level: 0.0,
            rising: true,
            low: 0.0,
            band: 0.0,
        }
    }

    fn add_to(&mut self, block: &mut Block) {
        let saw = |phase: f32, step| 2.0 * phase - 1.0 - soften(phase, step);
        for sample in block {
            self.phase = (self.phase + self.step).fract();
            let raw = match self.wave {
                Wave::Saw => saw(self.phase, self.step),
                Wave::Pulse(width) => {
                    saw(self.phase, self.step) - saw((self.phase + width).fract(), self.step)
                }
                Wave::Triangle => 4.0 * (self.phase - 0.5).abs() - 1.0,
            };
            self.rising &= self.level < 1.0;
            self.level = if self.rising {
                self.level + 0.01
            } else {
                self.level * 0.9997
            };
            let cutoff = 0.03 + 0.4 * self.level;
            self.low += cutoff * self.band;
            self.band += cutoff * (raw - self.low - 0.4 * self.band);
            *sample += self.low * self.level;
        }
    }
}

/// A delay line with damped feedback.
struct Comb {
    line: Vec<f32>,
    at: usize,
    damped: f32,
}

impl Comb {
    fn echo(&mut self, input: f32) -> f32 {
        let output = self.line[self.at];
        self.damped = 0.7 * output + 0.3 * self.damped;
        self.line[self.at] = input + 0.8 * self.damped;
        self.at = (self.at + 1) % self.line.len();
        output
    }
}

fn run(work: u32, sum: &mut Checksum) {
    let mut rng = Rng::default();
    let mut voices: Vec<_> = (0..VOICES).map(|_| Voice::strike(&mut rng)).collect();
    let mut room = [557, 811, 1117, 1361].map(|length| Comb {
        line: vec![0.0; length],
        at: 0,
        damped: 0.0,
    });
    for index in 1..=work as usize {
        if index % 50 == 0 {
            voices[index / 50 % VOICES] = Voice::strike(&mut rng);
        }
        let mut block = [0.0; BLOCK];
        voices.iter_mut().for_each(|voice| voice.add_to(&mut block));
        let pcm = block.map(|dry| {
            let wet: f32 = room.iter_mut().map(|comb| comb.echo(dry)).sum();
            let mixed = 0.3 * dry + 0.05 * wet;
            ((mixed / (1.0 + mixed.abs()) * 32767.0) as i16).to_le_bytes()
        });
        sum.add_bytes(pcm.as_flattened());
    }
}

guest::main!(run);
