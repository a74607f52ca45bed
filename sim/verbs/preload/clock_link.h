/* What the rest of the preloaded library tells the part that talks to the simulator's clock. */
#pragma once

/* After HELLO. Takes over the clock's two descriptors. */
void clock_link_open(const int descriptors[2]);

/* In the child of a fork(), which must say HELLO afresh. */
void clock_link_forget(void);
