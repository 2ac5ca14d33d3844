"""What the report's tests need to make jobs without running any."""


def provenance(**objective):
    """That of a job without data, with this direction for each objective."""
    code = {"version": "1", "commit": None, "is_edited": None, "digest": "0"}
    return {"config": {}, "code": code, "data": None, "objective": objective}
