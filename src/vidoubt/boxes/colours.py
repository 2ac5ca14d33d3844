"""The colours of boxes in a video, which its report explains."""

REGION = (70, 190, 255)
LIVE = (255, 255, 255)
CONFIDENT = (80, 230, 110)
RESCUED = (255, 200, 40)
DROPPED = (255, 80, 200)

KEY = {
    REGION: "region, read in full",
    CONFIDENT: "confident, and kept",
    RESCUED: "kept for its uncertainty",
    DROPPED: "confident, but given no region",
}
APART_KEY = {REGION: "read at full resolution", LIVE: "read in every frame"}
"""Where the two controls have their own regions."""
