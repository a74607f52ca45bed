#include "host/chores.h"

#include "base/util.h"

void chores_run_one(struct chores *chores)
{
    struct chore *chore = CONTAINER_OF(chores->due.next, struct chore, link);

    list_remove(&chore->link);
    chores->running = true;
    chore->run(chore);
    chores->running = false;
}
