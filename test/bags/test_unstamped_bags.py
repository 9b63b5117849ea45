from bagmaker import COLOR, OUTPUT, Take, dsr, read


def test_zero_stamps_pair_by_the_time_of_recording_until_the_colour_dies(tmp_path, capsys):
    take = Take(frames=8)
    for _, _, message in take.rows:
        if hasattr(message, "header"):
            message.header = take.header(0, message.header.frame_id)
    take.drop(*take.on(COLOR)[5:])
    assert dsr("bag", take.write(tmp_path / "in"), tmp_path / "out", "--with-color") == 0
    assert len(read(tmp_path / "out", OUTPUT)) == 8
    guides = read(tmp_path / "out", "/depth_upsampled/color")
    assert [guide.data[0] for guide in guides] == [40, 41, 42, 43, 44]
    said = capsys.readouterr().out
    assert "stand still" in said and "3 depth frames had no colour partner" in said
