"""An input box that drops some of its input, as a runtime does while it redraws.

Its arguments are a file for the prompts that it takes, and the numbers of the inputs to drop.
"""

import os
import re
import sys
import tty

prompts, *dropped = sys.argv[1:]
tty.setraw(0)
box, unread, count = "", "", 0
while True:
    shown = re.sub(r"(?s)<long>.*</long>", "[Pasted text #1]", box)
    print(f"\x1b[?2004h\x1b[H\x1b[2J> {shown}", end="", flush=True)
    while not (found := re.match(r"(?s)\x1b\[200~(.*?)\x1b\[201~|\r|\x7f", unread)):
        unread += os.read(0, 4096).decode()
    unread, count = unread[found.end() :], count + 1
    if str(count) in dropped:
        continue
    if found[0] == "\r":
        with open(prompts, "a") as file:
            print(box, file=file)
        box = ""
    else:
        box = box[:-1] if found[0] == "\x7f" else box + found[1]
