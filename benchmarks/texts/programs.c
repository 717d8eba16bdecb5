int gcd(int a, int b) {
    while (b != 0) {
        int remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}
////
struct node {
    int key;
    struct node *left;
    struct node *right;
};

/* Adds a key to the tree, and returns the new root. */
struct node *insert(struct node *root, int key) {
    if (!root) {
        struct node *leaf = allocate_node();
        leaf->key = key;
        return leaf;
    }
    if (key < root->key) {
        root->left = insert(root->left, key);
    } else if (key > root->key) {
        root->right = insert(root->right, key);
    }
    return root;
}
////
const double TOLERANCE = 1e-9;

double square_root(double value) {
    double guess = value > 1.0 ? value / 2.0 : 1.0;
    for (int round = 0; round < 64; round++) {
        double better = 0.5 * (guess + value / guess);
        // Stop once the steps are too small to matter.
        if (absolute(better - guess) <= TOLERANCE * better) {
            break;
        }
        guess = better;
    }
    return guess;
}
////
long count_words(const char *line) {
    long words = 0;
    int inside = 0;
    while (*line != '\0') {
        if (*line == ' ' || *line == '\t' || *line == '\n') {
            inside = 0;
        } else if (!inside) {
            inside = 1;
            words += 1;
        }
        line++;
    }
    printf("found %ld words in the line\n", words);
    return words;
}
////
void sortByPriority(struct ticket *tickets, int ticketCount) {
    for (int i = 1; i < ticketCount; i++) {
        struct ticket current = tickets[i];
        int j = i - 1;
        while (j >= 0 && tickets[j].priority < current.priority) {
            tickets[j + 1] = tickets[j];
            j--;
        }
        tickets[j + 1] = current;
    }
}
////
struct ring_buffer {
    char bytes[4096];
    long head;
    long tail;
};

int push_byte(struct ring_buffer *buffer, char byte) {
    long next_tail = (buffer->tail + 1) % 4096;
    if (next_tail == buffer->head) {
        log_warning("the buffer is full, so the byte is dropped", byte);
        return -1;
    }
    buffer->bytes[buffer->tail] = byte;
    buffer->tail = next_tail;
    return 0;
}
////
int main(int argc, char **argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: %s SOURCE DESTINATION\n", argv[0]);
        return 2;
    }
    struct stream *source = open_for_reading(argv[1]);
    struct stream *destination = open_for_writing(argv[2], 420);
    char chunk[512];
    for (;;) {
        long received = read_some(source, chunk, 512);
        if (received == 0) {
            break; // The end of the file.
        }
        total_bytes += write_all(destination, &chunk[0], received);
    }
    return close_stream(source) || close_stream(destination);
}
////
/*
 * Multiplies two square matrices that are stored row by row.
 * The result must not overlap either of the operands.
 */
void multiply(const double *lhs, const double *rhs, double *result, int n) {
    for (int row = 0; row < n; row++) {
        for (int column = 0; column < n; column++) {
            double sum = 0.0;
            for (int k = 0; k < n; k++) {
                sum += lhs[row * n + k] * rhs[k * n + column];
            }
            result[row * n + column] = sum;
        }
    }
}
