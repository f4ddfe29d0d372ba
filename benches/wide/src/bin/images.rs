//! Takes a picture through JPEG and then PNG, encoding and decoding each.
//! The work is the number of rows, each 64 pixels wide.

use guest::{Checksum, Rng};

const WIDTH: u32 = 64;

fn picture(rng: &mut Rng, rows: u32) -> Vec<u8> {
    let mut pixels = Vec::new();
    for y in 0..rows {
        for x in 0..WIDTH {
            let rings = (x * x + y * y) / 24;
            let tile = (x / 12 + y / 12) % 2 * 120;
            pixels.extend([rings, 3 * x + rng.below(24), tile + y % 128].map(|part| part as u8));
        }
    }
    pixels
}

fn through_jpeg(pixels: &[u8], rows: u32, sum: &mut Checksum) -> Vec<u8> {
    let mut file = Vec::new();
    jpeg_encoder::Encoder::new(&mut file, 85)
        .encode(
            pixels,
            WIDTH as u16,
            rows as u16,
            jpeg_encoder::ColorType::Rgb,
        )
        .unwrap();
    sum.add_bytes(&file);
    zune_jpeg::JpegDecoder::new(&file[..]).decode().unwrap()
}

fn through_png(pixels: &[u8], rows: u32) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, WIDTH, rows);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_adaptive_filter(png::AdaptiveFilterType::Adaptive);
    let mut writer = encoder.write_header().unwrap();
    writer.write_image_data(pixels).unwrap();
    writer.finish().unwrap();

    let mut reader = png::Decoder::new(&file[..]).read_info().unwrap();
    let mut decoded = vec![0; reader.output_buffer_size()];
    reader.next_frame(&mut decoded).unwrap();
    decoded
}

fn run(work: u32, sum: &mut Checksum) {
    let mut rng = Rng::default();
    for rows in guest::batches(work, 512) {
        let lossy = through_jpeg(&picture(&mut rng, rows), rows, sum);
        assert!(through_png(&lossy, rows) == lossy);
        sum.add_bytes(lossy);
    }
}

guest::main!(run);
