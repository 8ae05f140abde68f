// A library of the subject's, which notes when its constructor runs and what that is given.

#include <stdio.h>
#include <stdlib.h>

static int given_count;
static char** given_arguments;
static char** given_environment;

__attribute__((constructor)) static void start(int count, char** arguments, char** environment) {
  given_count = count;
  given_arguments = arguments;
  given_environment = environment;
  const char* path = getenv("SUBJECT_LOG");
  FILE* log = path != NULL ? fopen(path, "a") : NULL;
  if (log == NULL) return;
  fputs("constructor\n", log);
  fclose(log);
}

// A test rebuilds the library by changing these digits.
const char* library_build(void) { return "library-000000"; }

void describe_constructor(void) {
  printf("constructor %d:", given_count);
  for (int at = 0; at < given_count; ++at) printf(" [%s]", given_arguments[at]);
  printf(" %s\n", given_environment == given_arguments + given_count + 1 ? "as laid out" : "apart");
}
