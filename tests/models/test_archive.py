from maskwright.models.archive import read_archive, write_archive


def test_no_damaged_byte_gives_other_members_or_only_some(tmp_path):
    members, path = {"encode": b"abc" * 9, "decode": b"de", "hint": b"f"}, tmp_path / "a.zip"
    write_archive(path, members)
    assert list(read_archive(path).items()) == list(members.items())
    whole = path.read_bytes()
    for at, byte in enumerate(whole):
        for damaged in (whole[:at], whole[:at] + bytes([byte ^ 255]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            assert read_archive(path) in ({}, members)
