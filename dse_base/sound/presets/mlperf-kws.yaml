# The MFCCs of MLPerf Tiny's keyword spotting. Training also scaled each clip to its peak, which a stream cannot do.
kind: mel
window: 30ms
hop: 20ms
power: 1
low_hz: 20
high_hz: 4000
triangles: mel
offset: 1.0e-6
mfcc: 10
dct: tensorflow
